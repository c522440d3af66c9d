//! What the text at some place in a function may use.

use std::cell::Cell;

use super::Writer;
use super::ty::Ty;

/// What a call must know of a function.
#[derive(Clone)]
pub struct Header {
    pub name: String,
    /// Each with whether it is a stream.
    pub parameters: Vec<(Ty, bool)>,
    pub result: Ty,
    pub emits: bool,
    /// `replay`, `collect` or nothing.
    pub allowance: &'static str,
}

impl Header {
    pub fn streams(&self) -> Vec<Ty> {
        self.parameters.iter().filter(|it| it.1).map(|it| it.0).collect()
    }

    /// The whole function. Its parameters are `p0`, `p1` and so on.
    pub fn define(&self, body: &str) -> String {
        let flowing = |ty: Ty, is_stream| format!("{ty}{}", if is_stream { "*" } else { "" });
        let parameters = self.parameters.iter().enumerate().map(|(at, it)| format!("p{at}: {}", flowing(it.0, it.1)));
        let (parameters, result) = (parameters.collect::<Vec<_>>().join(", "), flowing(self.result, self.emits));
        format!(".fun {}({parameters}): {result} {} {{\n{body}}}\n", self.name, self.allowance)
    }
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Ty,
    pub is_mutable: bool,
}

/// A copy is a scope inside it.
#[derive(Clone)]
pub struct Scope<'a> {
    pub writer: &'a Writer,
    pub header: &'a Header,
    pub variables: Vec<Variable>,
    pub is_in_loop: bool,
    /// Whether it keeps to formulas that have no effect, and cannot fail.
    pub is_tame: bool,
    /// The names so far in the function.
    count: &'a Cell<usize>,
}

impl<'a> Scope<'a> {
    /// The scope of a whole body.
    pub fn new(writer: &'a Writer, header: &'a Header, count: &'a Cell<usize>) -> Self {
        let values = header.parameters.iter().enumerate().filter(|(_, it)| !it.1);
        let variables =
            values.map(|(at, it)| Variable { name: format!("p{at}"), ty: it.0, is_mutable: false }).collect();
        Self { writer, header, variables, is_in_loop: false, is_tame: false, count }
    }

    /// A name that nothing else has.
    pub fn fresh(&self) -> String {
        format!("v{}", self.count.replace(self.count.get() + 1))
    }

    pub fn declare(&mut self, ty: Ty, is_mutable: bool) -> String {
        let name = self.fresh();
        self.variables.push(Variable { name: name.clone(), ty, is_mutable });
        name
    }

    /// A variable that suits. The later ones are the likelier.
    pub fn variable(&self, suits: impl Fn(&Variable) -> bool) -> Option<Variable> {
        let all: Vec<_> = self.variables.iter().filter(|it| suits(it)).collect();
        let place = || self.writer.random.below(all.len());
        (!all.is_empty()).then(|| all[place().max(place())].clone())
    }

    /// The scope of the body of a loop.
    pub fn turn(&self) -> Self {
        Self { is_in_loop: true, ..self.clone() }
    }
}
