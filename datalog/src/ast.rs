//! The syntax tree: a program as it is written, with no name resolved and no type inferred.
//!
//! A tree from [`parse`](crate::parse) is within the depth that [`limits`](crate::limits) states, and each call has a
//! number of arguments that its callee takes.

mod function;

use std::fmt;

pub use self::function::*;
use draupnir_ir::Span;
pub use draupnir_ir::{Fold, Functor, Kind, Test};

/// The items of a text or of a component. Each list is in the order of the text.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// Each `.type`.
    pub types: Vec<TypeDeclaration>,
    /// Each `.decl`.
    pub declarations: Vec<Declaration>,
    /// Each `.input`, `.output`, `.printsize` and `.limitsize`, and each qualifier that stands for one.
    pub directives: Vec<Directive>,
    /// The clauses with no body. Their arguments may be any terms.
    pub facts: Vec<Atom>,
    /// The clauses with a body.
    pub rules: Vec<Rule>,
    /// Each `.functor`.
    pub functors: Vec<FunctorDeclaration>,
    /// Each `.fun`.
    pub functions: Vec<Function>,
    /// Each `.lattice`.
    pub lattices: Vec<Lattice>,
    /// Each `.comp`.
    pub components: Vec<Component>,
    /// Each `.init`.
    pub instances: Vec<Instance>,
    /// The relation of each `.override`.
    pub overrides: Vec<Name>,
    /// The key and the value of each `.pragma`.
    pub pragmas: Vec<(Name, String)>,
}

/// `.comp name<parameters> : bases { body }`.
#[derive(Clone, Debug)]
pub struct Component {
    /// The component's name, with its parameters as the arguments.
    pub signature: Application,
    /// What it inherits from.
    pub bases: Vec<Application>,
    /// The component's own items, without those that it inherits.
    pub body: Program,
    /// The bytes of its tokens, less those of the components inside it.
    pub bytes: usize,
    /// From the keyword to the closing brace.
    pub span: Span,
}

/// `component<arguments>`.
#[derive(Clone, Debug)]
pub struct Application {
    /// The component.
    pub name: Name,
    /// Types or components.
    pub arguments: Vec<Name>,
}

/// `.init name = component<arguments>`.
#[derive(Clone, Debug)]
pub struct Instance {
    /// The prefix of what it declares.
    pub name: Name,
    /// What it is a copy of.
    pub of: Application,
}

/// An identifier, or several joined by dots.
#[derive(Clone, Debug)]
pub struct Name {
    /// The name, with no blanks.
    pub text: String,
    /// Where it is written.
    pub span: Span,
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

/// `.type name ...`.
#[derive(Clone, Debug)]
pub struct TypeDeclaration {
    /// The new type.
    pub name: Name,
    /// What it is.
    pub definition: TypeDefinition,
}

/// The right side of a `.type`.
#[derive(Clone, Debug)]
pub enum TypeDefinition {
    /// `<: base`.
    Subtype(Name),
    /// `= a | b`. With one member it is a synonym.
    Union(Vec<Name>),
    /// `= [field: T, ...]`.
    Record(Vec<Attribute>),
    /// `= A {field: T} | B {}`: each branch with its fields.
    Branches(Vec<(Name, Vec<Attribute>)>),
}

/// `.functor name(a: T, U): V stateful`.
#[derive(Clone, Debug)]
pub struct FunctorDeclaration {
    /// The functor.
    pub name: Name,
    /// The types of its parameters.
    pub parameters: Vec<Name>,
    /// The type of its value.
    pub result: Name,
    /// Whether it is `stateful`.
    pub is_stateful: bool,
}

/// `.lattice T<> { Bottom -> term, ... }`.
#[derive(Clone, Debug)]
pub struct Lattice {
    /// The type.
    pub name: Name,
    /// Each of `Bottom`, `Top`, `Lub` and `Glb` that is given, as an atom of that name whose argument is its term.
    pub operators: Vec<Atom>,
}

/// The qualifiers of a declaration that the checks need, each with its place.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "each is named after its keyword")]
pub struct Qualifiers {
    pub btree: Option<Span>,
    pub btree_delete: Option<Span>,
    pub brie: Option<Span>,
    pub eqrel: Option<Span>,
    pub inline: Option<Span>,
    pub no_inline: Option<Span>,
    pub magic: Option<Span>,
    pub no_magic: Option<Span>,
    pub overridable: Option<Span>,
    /// The attributes of each key.
    pub choice_domain: Vec<Vec<Name>>,
}

/// `.decl p, q(a: T)`.
#[derive(Clone, Debug)]
pub struct Declaration {
    /// The relations that it declares.
    pub names: Vec<Name>,
    /// The columns of each.
    pub attributes: Vec<Attribute>,
    /// What follows the columns.
    pub qualifiers: Qualifiers,
    /// The `r` of `.decl d = debug_delta(r)`, which has no attributes of its own.
    pub delta_of: Option<Name>,
}

/// `name: type`.
#[derive(Clone, Debug)]
pub struct Attribute {
    /// The column's name.
    pub name: Name,
    /// The column's type.
    pub type_name: Name,
    /// Whether `<>` follows the type.
    pub is_lattice: bool,
}

/// `.input p, q(key=value)` and its like.
#[derive(Clone, Debug)]
pub struct Directive {
    /// Which directive.
    pub kind: DirectiveKind,
    /// The relations that it applies to.
    pub relations: Vec<Name>,
    /// The parameters.
    pub parameters: Vec<Parameter>,
}

/// The directives that name relations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DirectiveKind {
    /// `.input`.
    Input,
    /// `.output`.
    Output,
    /// `.printsize`.
    PrintSize,
    /// `.limitsize`.
    LimitSize,
    /// `.partial`. The keys of its parameters are the columns, and they have no values.
    Partial,
}

/// `key=value`.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// The key.
    pub key: Name,
    /// The bytes of a string, or else the text of the value.
    pub value: Vec<u8>,
    /// The value in the text.
    pub span: Span,
}

/// `head, head :- body.`
#[derive(Clone, Debug)]
pub struct Rule {
    /// One or more heads.
    pub heads: Vec<Atom>,
    /// The right side of `head <= atom :- body.`, which has one head.
    pub dominating: Option<Atom>,
    /// The body.
    pub body: Formula,
    /// The orders of its `.plan`, which never change a result.
    pub plans: Vec<Plan>,
    /// From the first head to the final dot.
    pub span: Span,
}

/// `version: (2, 1)` in a `.plan`.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Which recursive atom is the delta, from 0.
    pub version: usize,
    /// The positive atoms, from 1.
    pub order: Vec<usize>,
    /// Where it is written.
    pub span: Span,
}

/// `relation(arguments)`.
#[derive(Clone, Debug)]
pub struct Atom {
    /// The relation.
    pub relation: Name,
    /// The arguments.
    pub arguments: Vec<Term>,
    /// From the name to the closing parenthesis.
    pub span: Span,
}

/// A body, or a part of one.
#[derive(Clone, Debug)]
pub enum Formula {
    /// An atom.
    Atom(Atom),
    /// `left < right`, `contains(left, right)` and their like.
    Constraint(Box<Constraint>),
    /// `true` or `false`.
    Truth(bool),
    /// `!formula`.
    Not(Box<Formula>),
    /// Two or more, joined by `,`.
    All(Vec<Formula>),
    /// Two or more, joined by `;`.
    Any(Vec<Formula>),
}

/// A test on two terms.
#[derive(Clone, Debug)]
pub struct Constraint {
    /// The test.
    pub test: Test,
    /// The first term.
    pub left: Term,
    /// The second term.
    pub right: Term,
    /// The whole constraint.
    pub span: Span,
}

/// Something that has a value.
#[derive(Clone, Debug)]
pub struct Term {
    /// What it is.
    pub kind: TermKind,
    /// Where it is written.
    pub span: Span,
    /// The most terms on a path from this one down, through aggregates too.
    pub(crate) height: u16,
}

/// The forms of a [`Term`]. A minus sign directly before a numeric literal is part of the literal.
#[derive(Clone, Debug)]
pub enum TermKind {
    /// A variable.
    Variable(String),
    /// `_`.
    Wildcard,
    /// An integer with no suffix: a number, an unsigned or a float, as its context demands.
    Integer(i128),
    /// An integer with the suffix `u`.
    Unsigned(u64),
    /// A literal with a decimal point.
    Float(f64),
    /// A string, with its escapes decoded.
    Symbol(Box<[u8]>),
    /// An operator or an intrinsic functor, applied.
    Call(Callee, Vec<Term>),
    /// `nil`.
    Nil,
    /// `[a, b]`.
    Record(Vec<Term>),
    /// `$Name(a, b)`.
    Branch(Box<Name>, Vec<Term>),
    /// `@name(a, b)`.
    User(Box<Name>, Vec<Term>),
    /// `as(term, type)`.
    Cast(Box<Term>, Box<Name>),
    /// `sum target : { body }` and its like.
    Aggregate(Box<Aggregate>),
    /// `min(operand)` and its like, or `count()`. Only a whole argument of a head may be one.
    HeadAggregate(Fold, Option<Box<Term>>),
}

/// What a [`TermKind::Call`] applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// An operator or a functor up to `Substr`, or `Counter` or `Round`. `+` is `Add`, on symbols too. `Cat` may have no arguments.
    Functor(Functor),
    /// `to_number`, `to_unsigned`, `to_float` or `to_string`.
    Convert(Kind),
    /// `ord`.
    Ord,
    /// `range`, with two or three arguments.
    Range,
}

/// An aggregate over a body of its own.
#[derive(Clone, Debug)]
pub struct Aggregate {
    /// The fold.
    pub function: Fold,
    /// The functor and the initial value of an `@@` aggregate, whose `function` is `Sum`.
    pub user: Option<(Name, Term)>,
    /// The call of a function whose streams come from the body. Its `function` is `Sum`, and it has no target.
    pub streaming: Option<Streaming>,
    /// What is folded; none for `count`.
    pub target: Option<Term>,
    /// The body.
    pub body: Formula,
}

impl Constraint {
    /// Each side with the other.
    pub(crate) fn sides(&self) -> [(&Term, &Term); 2] {
        [(&self.left, &self.right), (&self.right, &self.left)]
    }
}

impl Formula {
    /// The formulas that `,` joins, or else this one.
    pub(crate) fn conjuncts(&self) -> Vec<&Formula> {
        if let Formula::All(parts) = self { parts.iter().flat_map(Formula::conjuncts).collect() } else { vec![self] }
    }

    /// Each occurrence of a variable, inside aggregates too.
    pub fn variables(&self) -> Vec<&str> {
        let mut names = Vec::new();
        self.for_each_term(&mut |term| names.extend(term.variables()));
        names
    }

    /// The formulas directly inside this formula.
    pub(crate) fn parts(&self) -> &[Formula] {
        match self {
            Formula::Not(inner) => std::slice::from_ref(inner),
            Formula::All(parts) | Formula::Any(parts) => parts,
            _ => &[],
        }
    }

    /// Whether an atom of the formula, negated or not, inside aggregates too, is of a relation that passes a test.
    pub(crate) fn reads(&self, test: &dyn Fn(&str) -> bool) -> bool {
        let mut found = self.reads_directly(test);
        let mut visit = |part: &Term| found |= part.aggregate().is_some_and(|it| it.body.reads_directly(test));
        self.for_each_term(&mut |term| term.walk(&mut visit));
        found
    }

    fn reads_directly(&self, test: &dyn Fn(&str) -> bool) -> bool {
        let is_read = matches!(self, Formula::Atom(atom) if test(&atom.relation.text));
        is_read || self.parts().iter().any(|part| part.reads_directly(test))
    }

    /// Visits the arguments of the formula's atoms and the sides of its constraints, but not their parts.
    pub fn for_each_term<'a>(&'a self, visit: &mut dyn FnMut(&'a Term)) {
        match self {
            Formula::Atom(atom) => atom.arguments.iter().for_each(visit),
            Formula::Constraint(constraint) => [&constraint.left, &constraint.right].into_iter().for_each(visit),
            _ => self.parts().iter().for_each(|part| part.for_each_term(visit)),
        }
    }
}

impl Term {
    /// The variable that it is.
    pub(crate) fn variable(&self) -> Option<&str> {
        if let TermKind::Variable(name) = &self.kind { Some(name) } else { None }
    }

    /// The aggregate that the term is.
    pub(crate) fn aggregate(&self) -> Option<&Aggregate> {
        if let TermKind::Aggregate(aggregate) = &self.kind { Some(aggregate) } else { None }
    }

    /// Each occurrence of a variable, inside aggregates too.
    pub(crate) fn variables(&self) -> Vec<&str> {
        let mut names = Vec::new();
        self.walk(&mut |term| names.extend(term.variable()));
        names
    }

    /// Visits the term and then its parts, at any depth.
    pub(crate) fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Term)) {
        visit(self);
        self.kind.for_each_part(&mut |part| part.walk(visit));
    }
}

impl TermKind {
    /// Visits the terms directly inside, which for an aggregate are its target and the terms of its body.
    pub fn for_each_part<'a>(&'a self, visit: &mut dyn FnMut(&'a Term)) {
        match self {
            TermKind::Call(_, arguments)
            | TermKind::Record(arguments)
            | TermKind::Branch(_, arguments)
            | TermKind::User(_, arguments) => arguments.iter().for_each(visit),
            TermKind::Cast(operand, _) | TermKind::HeadAggregate(_, Some(operand)) => visit(operand),
            TermKind::Aggregate(aggregate) => {
                aggregate.user.iter().for_each(|(_, initial)| visit(initial));
                aggregate.streaming.iter().flat_map(Streaming::terms).chain(&aggregate.target).for_each(&mut *visit);
                aggregate.body.for_each_term(visit);
            }
            _ => {}
        }
    }
}
