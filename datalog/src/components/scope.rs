//! Which component a name means: a parameter, or else one that is nested in the component at hand, in its bases or in
//! those around it, or else one at the top level.

use std::rc::Rc;

use draupnir_ir::{Diagnostic, Span, closest};
use foldhash::HashMap;

use crate::ast::{Application, Component, Name};
use crate::growth::Growth;
use crate::limits::COMPONENT_DEPTH;
use crate::report::Fallible;
use crate::schema::miscount;

/// What looking at a component costs, as bytes of text. It is the size of a small component, so that the limit on growth also
/// bounds the work on empty ones: to 65,536 looks in the 16 MiB of [`EXPANSION`](crate::limits::EXPANSION).
const STEP_BYTES: usize = 256;

/// Finds what the names of components mean, and counts that work as growth.
pub(super) struct Definitions<'t> {
    /// Every component, by the one that it is nested in and by name. Of two with one name, the first counts.
    components: HashMap<(Option<Span>, &'t str), &'t Component>,
    pub growth: &'t Growth<'t>,
}

/// The scope in which a name is written, unless that is the top level.
pub(super) type Site<'s, 't> = Option<&'s Rc<Frame<'t>>>;

/// A component with arguments for its parameters.
#[derive(Clone)]
pub(super) struct Frame<'t> {
    pub component: &'t Component,
    /// An argument for each parameter, or none for a component that is checked by itself.
    arguments: Vec<TypeArgument<'t>>,
    /// The scope of the component that this component is written in.
    outer: Option<Rc<Frame<'t>>>,
    /// The scope of each base, but for the bases that depend on an unknown argument.
    pub bases: Vec<Rc<Frame<'t>>>,
    /// Whether there is such a base, here or further up.
    pub is_open: bool,
}

#[derive(Clone, Default)]
pub(super) struct TypeArgument<'t> {
    /// None if it is unknown.
    name: Option<&'t Name>,
    /// The component that the name means where it is written, if it means one.
    component: Option<InScope<'t>>,
}

/// A component, and the scope that it is written in.
type InScope<'t> = (&'t Component, Option<Rc<Frame<'t>>>);

impl<'t> Frame<'t> {
    /// The component's bases and theirs, the nearest first.
    pub fn ancestors(&self) -> impl Iterator<Item = &Rc<Frame<'t>>> {
        let mut waiting: Vec<_> = self.bases.iter().rev().collect();
        std::iter::from_fn(move || waiting.pop().inspect(|base| waiting.extend(base.bases.iter().rev())))
    }

    /// The name that is given for a parameter.
    pub fn argument_name(&self, parameter: &str) -> Option<&'t Name> {
        self.argument(parameter)?.name
    }

    fn argument(&self, name: &str) -> Option<TypeArgument<'t>> {
        let mut scopes = std::iter::successors(Some(self), |scope| scope.outer.as_deref());
        scopes.find_map(|scope| {
            let at = scope.component.signature.arguments.iter().position(|parameter| parameter.text == name)?;
            Some(scope.arguments.get(at).cloned().unwrap_or_default())
        })
    }
}

impl<'t> Definitions<'t> {
    pub fn of(top_level: &'t [Component], growth: &'t Growth) -> Self {
        let mut components = HashMap::default();
        let mut waiting = vec![(None, top_level)];
        while let Some((outer, nested)) = waiting.pop() {
            for component in nested {
                components.entry((outer, component.signature.name.text.as_str())).or_insert(component);
                waiting.push((Some(component.span), &component.body.components));
            }
        }
        Definitions { components, growth }
    }

    /// The scope of a component with its arguments, or none if the component depends on an argument that is not known.
    pub fn apply(&self, of: &'t Application, site: Site<'_, 't>, depth: usize) -> Fallible<Option<Rc<Frame<'t>>>> {
        if depth > COMPONENT_DEPTH {
            let message = format!("components are instantiated or inherited more than {COMPONENT_DEPTH} levels deep");
            return Err(of.name.span.error(message).with_hint("a component may not hold or inherit from itself"));
        }
        self.growth.spend_on_names(STEP_BYTES + of.arguments.len(), of.name.span)?;
        let Some(found) = self.component(of, site)? else { return Ok(None) };
        self.open(found, of.arguments.iter().map(|name| self.meaning(name, site)).collect(), depth).map(Some)
    }

    /// The scope of a component. With no `arguments`, it is checked by itself.
    pub fn open(&self, found: InScope<'t>, arguments: Vec<TypeArgument<'t>>, depth: usize) -> Fallible<Rc<Frame<'t>>> {
        let (component, outer) = found;
        let mut scope = Frame { component, arguments, outer, bases: Vec::new(), is_open: false };
        let site = Rc::new(scope.clone());
        for base in &component.bases {
            let base = self.apply(base, Some(&site), depth + 1)?;
            scope.is_open |= base.as_ref().is_none_or(|base| base.is_open);
            scope.bases.extend(base);
        }
        Ok(Rc::new(scope))
    }

    /// The component of an application, if that can be known.
    pub fn component(&self, of: &'t Application, site: Site<'_, 't>) -> Fallible<Option<InScope<'t>>> {
        let Application { name, arguments } = of;
        let meaning = self.meaning(name, site);
        let Some(meant) = meaning.name else { return Ok(None) };
        let Some(found) = meaning.component.or_else(|| self.find(&meant.text, site)) else {
            let is_open = std::iter::successors(site, |scope| scope.outer.as_ref()).any(|scope| scope.is_open);
            let error = self.unknown(&Name { text: meant.text.clone(), span: name.span });
            let label = (meant.span != name.span).then_some((meant.span, "the argument is given here".into()));
            return if is_open { Ok(None) } else { Err(error.with_labels(label)) };
        };
        let Application { name: declared, arguments: parameters } = &found.0.signature;
        let subject = format_args!("the component `{declared}`");
        let error = miscount(name.span, subject, "parameter", parameters.len(), arguments.len());
        error.map_or(Ok(Some(found)), |error| Err(error.with_label(declared.span, "declared here")))
    }

    fn meaning(&self, name: &'t Name, site: Site<'_, 't>) -> TypeArgument<'t> {
        let given = site.and_then(|site| site.argument(&name.text));
        given.unwrap_or_else(|| TypeArgument { name: Some(name), component: self.find(&name.text, site) })
    }

    fn find(&self, name: &'t str, site: Site<'_, 't>) -> Option<InScope<'t>> {
        let around = std::iter::successors(site, |scope| scope.outer.as_ref());
        let mut holders = around.flat_map(|scope| [scope].into_iter().chain(scope.ancestors())).map(Some).chain([None]);
        holders.find_map(|it| Some((*self.components.get(&(it.map(|it| it.component.span), name))?, it.cloned())))
    }

    pub fn unknown(&self, name: &Name) -> Diagnostic {
        let error = name.span.error(format!("the component `{name}` is not declared"));
        let mut known: Vec<&str> = self.components.keys().map(|&(_, known)| known).collect();
        known.sort_unstable();
        match closest(&name.text, known) {
            Some(meant) if meant == name.text => error.with_hint("one of that name is nested in another component"),
            meant => error.with_hint("declare it with `.comp`").suggesting(meant),
        }
    }
}
