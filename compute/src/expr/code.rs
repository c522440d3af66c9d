//! Compiles terms to steps over registers.
//!
//! Steps come in post-order, so those of one argument are contiguous. No step writes to a register that it reads.

use draupnir_cursors::{Result, Word};
use draupnir_ir::report::Warnings;
use draupnir_ir::{Call, Comparison, Constant, Expr, Functor, FunctorId, Kind, Span, VariableId, WordSize};

use crate::dictionary::Dictionary;
use crate::functions::Functors;
use crate::scalar::{Arithmetic, encode};

/// What a term needs of its run. A compiled term keeps none of it but the ids of its constants, so it outlives the run.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub symbols: &'a Dictionary,
    pub word_size: WordSize,
    pub functors: &'a Functors,
    pub warnings: &'a Warnings,
}

/// A compiled term.
#[derive(Debug)]
pub(crate) struct Term {
    pub(super) code: Code,
    pub(super) value: Operand,
    /// Whether the value is a string that has yet to be interned.
    pub(super) is_text: bool,
}

/// A compiled comparison.
#[derive(Debug)]
pub(crate) struct Test {
    pub(super) code: Code,
    pub(super) comparison: Comparison,
    pub(super) sides: [Operand; 2],
    pub(super) domain: Domain,
}

/// What the words of the two sides of a test stand for.
#[derive(Debug)]
pub(super) enum Domain {
    /// Themselves, in their own order.
    Words,
    Floats,
    Texts,
    /// A text on the right, and on the left a pattern that is known already.
    Pattern(Box<[u8]>),
}

/// The steps of a term or a test.
#[derive(Debug, Default)]
pub(crate) struct Code {
    pub(super) steps: Vec<Step>,
    pub(super) registers: usize,
}

#[derive(Debug)]
pub(super) struct Step {
    pub action: Action,
    pub operands: Vec<Operand>,
    pub register: usize,
    pub span: Span,
}

#[derive(Debug)]
pub(super) enum Action {
    /// A functor from numbers to a number, with one or two operands.
    Numeric {
        functor: Functor,
        operand: Kind,
        result: Kind,
        arithmetic: Arithmetic,
        /// The first step of the last operand.
        last_operand_from: usize,
    },
    Text(TextAction),
}

/// A step that may read or make strings.
#[derive(Debug)]
pub(super) enum TextAction {
    Literal(Box<[u8]>),
    /// From a symbol to its text.
    Resolve,
    Cat,
    Strlen,
    Substr(Arithmetic),
    Pattern,
    Least,
    Greatest,
    Print(Kind, Arithmetic),
    Parse(Kind, Arithmetic),
    Foreign(FunctorId),
    Function(Box<FunctionCall>),
}

#[derive(Debug)]
pub(super) struct FunctionCall {
    pub id: FunctorId,
    /// The arguments that are strings in flight. Any other symbol is its id.
    pub texts: Vec<usize>,
    pub result: Kind,
    /// Whether it emits, and so is only called to see whether it fails.
    pub emits: bool,
    /// Whether its value is that of a whole term, which may have a provisional id.
    pub is_outermost: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Operand {
    Column(usize),
    Constant(Word),
    Register(usize),
}

impl Term {
    /// `column_of` says which column holds a variable.
    pub fn compile(expr: &Expr, column_of: &dyn Fn(VariableId) -> usize, context: Context) -> Result<Self> {
        let mut compiler = Compiler::new(column_of, context);
        let is_text = makes_text(expr);
        let value = compiler.operand(expr, is_text)?;
        if let Some(Step { action: Action::Text(TextAction::Function(call)), .. }) = compiler.code.steps.last_mut() {
            call.is_outermost = true;
        }
        Ok(Self { code: compiler.code, value, is_text })
    }
}

impl Test {
    /// `kind` is that of both sides, and `column_of` says which column holds a variable.
    pub fn compile(
        comparison: Comparison,
        kind: Kind,
        left: &Expr,
        right: &Expr,
        column_of: &dyn Fn(VariableId) -> usize,
        context: Context,
    ) -> Result<Self> {
        use Comparison::{Equal, Matches, NotEqual, NotMatches, Same};
        let domain = match (kind, comparison, left) {
            (Kind::Number | Kind::Unsigned | Kind::Record, ..) | (Kind::Float, Same, _) => Domain::Words,
            (Kind::Float, ..) => Domain::Floats,
            (_, Same | Equal | NotEqual, _) if !makes_text(left) && !makes_text(right) => Domain::Words,
            (_, Matches | NotMatches, Expr::Constant(Constant::Symbol(text))) => Domain::Pattern(text.clone()),
            (Kind::Symbol, ..) => Domain::Texts,
        };
        let as_text = matches!(domain, Domain::Texts | Domain::Pattern(_));
        let mut compiler = Compiler::new(column_of, context);
        let sides = [compiler.operand(left, as_text)?, compiler.operand(right, as_text)?];
        Ok(Self { code: compiler.code, comparison, sides, domain })
    }
}

impl AsRef<Code> for Term {
    fn as_ref(&self) -> &Code {
        &self.code
    }
}

impl AsRef<Code> for Test {
    fn as_ref(&self) -> &Code {
        &self.code
    }
}

fn makes_text(expr: &Expr) -> bool {
    matches!(expr, Expr::Call(call) if call.result == Kind::Symbol)
}

struct Compiler<'a> {
    code: Code,
    free_registers: Vec<usize>,
    column_of: &'a dyn Fn(VariableId) -> usize,
    context: Context<'a>,
}

impl<'a> Compiler<'a> {
    fn new(column_of: &'a dyn Fn(VariableId) -> usize, context: Context<'a>) -> Self {
        Self { code: Code::default(), free_registers: Vec::new(), column_of, context }
    }

    /// Emits the steps of a term. `as_text` asks for the text of a symbol instead of its id.
    fn operand(&mut self, expr: &Expr, as_text: bool) -> Result<Operand> {
        let nowhere = Span::default();
        Ok(match expr {
            Expr::Variable(variable) if as_text => {
                let column = Operand::Column((self.column_of)(*variable));
                self.emit(Action::Text(TextAction::Resolve), vec![column], nowhere)
            }
            Expr::Variable(variable) => Operand::Column((self.column_of)(*variable)),
            Expr::Constant(Constant::Symbol(text)) if as_text => {
                self.emit(Action::Text(TextAction::Literal(text.clone())), Vec::new(), nowhere)
            }
            Expr::Constant(constant) => Operand::Constant(encode(constant, self.context.symbols)?),
            Expr::Call(call) => self.call(call)?,
        })
    }

    fn call(&mut self, call: &Call) -> Result<Operand> {
        let is_cast = matches!(call.functor, Functor::Convert | Functor::Reinterpret);
        if is_cast && call.operand == call.result {
            return self.operand(&call.arguments[0], call.operand == Kind::Symbol);
        }
        if let Some(id) = call.functor.callee() {
            let functor = self.context.functors.get(id);
            if let Some(function) = &functor.declared.function {
                let operands =
                    call.arguments.iter().map(|term| self.operand(term, makes_text(term))).collect::<Result<_>>()?;
                let texts = (0..call.arguments.len()).filter(|&at| makes_text(&call.arguments[at])).collect();
                let own = FunctionCall { id, texts, result: call.result, emits: function.emits, is_outermost: false };
                return Ok(self.emit(Action::Text(TextAction::Function(Box::new(own))), operands, call.span));
            }
            let arguments = call.arguments.iter().zip(&functor.declared.parameters);
            let operands =
                arguments.map(|(term, &kind)| self.operand(term, kind == Kind::Symbol)).collect::<Result<_>>()?;
            return Ok(self.emit(Action::Text(TextAction::Foreign(id)), operands, call.span));
        }
        let word_size = self.context.word_size;
        let mut operands = Vec::with_capacity(call.arguments.len());
        let mut last_operand_from = 0;
        for (index, argument) in call.arguments.iter().enumerate() {
            // `min` and `max` take their arguments two at a time.
            if operands.len() == 2 && matches!(call.functor, Functor::Min | Functor::Max) {
                operands = vec![self.emit(action(call, word_size, last_operand_from), operands, call.span)];
            }
            last_operand_from = self.code.steps.len();
            let as_text = call.operand == Kind::Symbol && (index == 0 || call.functor != Functor::Substr);
            operands.push(self.operand(argument, as_text)?);
        }
        Ok(self.emit(action(call, word_size, last_operand_from), operands, call.span))
    }

    fn emit(&mut self, action: Action, operands: Vec<Operand>, span: Span) -> Operand {
        let register = self.free_registers.pop().unwrap_or(self.code.registers);
        self.code.registers = self.code.registers.max(register + 1);
        for operand in &operands {
            if let Operand::Register(read) = operand {
                self.free_registers.push(*read);
            }
        }
        self.code.steps.push(Step { action, operands, register, span });
        Operand::Register(register)
    }
}

fn action(call: &Call, word_size: WordSize, last_operand_from: usize) -> Action {
    let Call { functor, operand, result, is_checked, .. } = *call;
    let arithmetic = Arithmetic::new(word_size, is_checked);
    Action::Text(match (functor, operand, result) {
        (Functor::Cat, ..) => TextAction::Cat,
        (Functor::Strlen, ..) => TextAction::Strlen,
        (Functor::Substr, ..) => TextAction::Substr(arithmetic),
        (Functor::Pattern, ..) => TextAction::Pattern,
        (Functor::Min, Kind::Symbol, _) => TextAction::Least,
        (Functor::Max, Kind::Symbol, _) => TextAction::Greatest,
        (Functor::Convert, Kind::Symbol, _) => TextAction::Parse(result, arithmetic),
        (Functor::Convert, _, Kind::Symbol) => TextAction::Print(operand, arithmetic),
        _ => return Action::Numeric { functor, operand, result, arithmetic, last_operand_from },
    })
}
