//! Wraps a generated program in components, which must change only the names of its relations.

/// What the names of the relations then start with.
pub const PREFIX: &str = "outer.inner.";

/// The declarations go to a base that takes a type, and the rest to its heir, which another component instantiates.
pub fn wrapped(program: &str) -> String {
    let (mut top, mut base, mut heir) = (String::new(), String::new(), String::new());
    for line in program.split_inclusive('\n') {
        match line.split(' ').next() {
            Some(".type" | ".pragma" | "//@") => top += line,
            Some(".decl") => base += &line.replace(": number", ": N"),
            _ => heir += line,
        }
    }
    format!(
        "{top}.comp Base<N> {{\n{base}}}\n.comp Heir<M> : Base<M> {{\n{heir}}}\n\
         .comp Holder<C> {{ .init inner = C<number> }}\n.init outer = Holder<Heir>\n"
    )
}
