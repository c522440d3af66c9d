//! Compiles terms to instructions over registers, each of which is one step of the term.
//!
//! Steps come in post-order, so those of one argument are contiguous. No step writes to a register that it reads.

use draupnir_cursors::{Result, Word};
use draupnir_ir::{Call, Comparison, Constant, Expr, Functor, FunctorId, Kind, Span, VariableId, WordSize};

use crate::functions::Context;
use crate::scalar::{Arithmetic, Lane, encode};

/// A compiled term.
#[derive(Debug)]
pub(crate) struct Term {
    pub(super) code: Bytecode,
    pub(super) value: Operand,
    /// Whether the value is a string that has yet to be interned.
    pub(super) is_text: bool,
}

/// A compiled comparison.
#[derive(Debug)]
pub(crate) struct Test {
    pub(super) code: Bytecode,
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
}

/// The steps of a term or a test.
#[derive(Debug, Default)]
pub(crate) struct Bytecode {
    pub(super) steps: Vec<Instruction>,
    pub(super) registers: usize,
}

#[derive(Debug)]
pub(super) struct Instruction {
    pub opcode: Opcode,
    pub operands: Vec<Operand>,
    pub register: usize,
    pub span: Span,
}

#[derive(Debug)]
pub(super) enum Opcode {
    /// A functor from numbers to a number, with one or two operands.
    Numeric {
        functor: Functor,
        operand: Kind,
        result: Kind,
        arithmetic: Arithmetic,
        /// The first step of the last operand.
        last_operand_from: usize,
    },
    Text(TextOpcode),
}

/// A step that may read or make strings.
#[derive(Debug)]
pub(super) enum TextOpcode {
    Literal(Box<[u8]>),
    /// From a symbol to its text.
    Resolve,
    Cat,
    Strlen,
    Substr(Arithmetic),
    /// Gives its operand, and fails if that is no valid pattern.
    Pattern,
    /// Gives 1 if a pattern matches a text, 0 if it does not, and neither if the pattern is invalid.
    Match(OnInvalid),
    Least,
    Greatest,
    Print(Kind, Arithmetic),
    Parse(Kind, Arithmetic),
    Foreign(FunctorId),
    Function(Box<FunctionCall>),
}

/// What a match does about an invalid pattern.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum OnInvalid {
    Fail,
    Warn,
    /// The pattern is a literal, which had its warning when the program was checked.
    Ignore,
}

#[derive(Debug)]
pub(super) struct FunctionCall {
    pub id: FunctorId,
    /// The arguments that are strings in flight. Any other symbol is its id.
    pub texts: Vec<usize>,
    /// Whether its value is that of a whole term, which may have a provisional id.
    pub is_outermost: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Operand {
    Column(usize),
    Constant(Word),
    Register(usize),
}

/// Some consecutive rows of a batch, and the registers for them.
#[derive(Clone, Copy)]
pub(super) struct RowChunk<'a> {
    pub columns: &'a [Vec<Word>],
    pub registers: &'a [Vec<Word>],
    /// The row of the batch that is row 0 here.
    pub first: usize,
    pub rows: usize,
}

impl<'a> RowChunk<'a> {
    #[inline]
    pub fn lane(&self, operand: Operand) -> Lane<'a> {
        match operand {
            Operand::Column(column) => Lane::Each(&self.columns[column][self.first..][..self.rows]),
            Operand::Register(register) => Lane::Each(&self.registers[register][..self.rows]),
            Operand::Constant(word) => Lane::All(word),
        }
    }
}

impl Term {
    /// `column_of` says which column holds a variable.
    pub fn compile(expr: &Expr, column_of: &dyn Fn(VariableId) -> usize, context: Context) -> Result<Self> {
        let mut compiler = TermCompiler::new(column_of, context);
        let is_text = makes_text(expr);
        let value = compiler.operand(expr, is_text)?;
        if let Some(Instruction { opcode: Opcode::Text(TextOpcode::Function(call)), .. }) =
            compiler.code.steps.last_mut()
        {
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
        let mut compiler = TermCompiler::new(column_of, context);
        let domain = match (kind, comparison) {
            (_, Matches | NotMatches) => {
                let sides = [compiler.matches(left, right)?, Operand::Constant((comparison == Matches).into())];
                return Ok(Self { code: compiler.code, comparison: Same, sides, domain: Domain::Words });
            }
            (Kind::Number | Kind::Unsigned | Kind::Record, _) | (Kind::Float, Same) => Domain::Words,
            (Kind::Float, _) => Domain::Floats,
            (_, Same | Equal | NotEqual) if !makes_text(left) && !makes_text(right) => Domain::Words,
            (Kind::Symbol, _) => Domain::Texts,
        };
        let as_text = matches!(domain, Domain::Texts);
        let sides = [compiler.operand(left, as_text)?, compiler.operand(right, as_text)?];
        Ok(Self { code: compiler.code, comparison, sides, domain })
    }
}

fn makes_text(expr: &Expr) -> bool {
    matches!(expr, Expr::Call(call) if call.result == Kind::Symbol)
}

struct TermCompiler<'a> {
    code: Bytecode,
    free_registers: Vec<usize>,
    column_of: &'a dyn Fn(VariableId) -> usize,
    context: Context<'a>,
}

impl<'a> TermCompiler<'a> {
    fn new(column_of: &'a dyn Fn(VariableId) -> usize, context: Context<'a>) -> Self {
        Self { code: Bytecode::default(), free_registers: Vec::new(), column_of, context }
    }

    /// Emits the steps of a term. `as_text` asks for the text of a symbol instead of its id.
    fn operand(&mut self, expr: &Expr, as_text: bool) -> Result<Operand> {
        let nowhere = Span::default();
        Ok(match expr {
            Expr::Variable(variable) if as_text => {
                let column = Operand::Column((self.column_of)(*variable));
                self.emit(Opcode::Text(TextOpcode::Resolve), vec![column], nowhere)
            }
            Expr::Variable(variable) => Operand::Column((self.column_of)(*variable)),
            Expr::Constant(Constant::Symbol(text)) if as_text => {
                self.emit(Opcode::Text(TextOpcode::Literal(text.clone())), Vec::new(), nowhere)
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
            let declared = self.context.functors.declared(id);
            if declared.function.is_some() {
                let operands =
                    call.arguments.iter().map(|term| self.operand(term, makes_text(term))).collect::<Result<_>>()?;
                let texts = (0..call.arguments.len()).filter(|&at| makes_text(&call.arguments[at])).collect();
                let own = FunctionCall { id, texts, is_outermost: false };
                return Ok(self.emit(Opcode::Text(TextOpcode::Function(Box::new(own))), operands, call.span));
            }
            let arguments = call.arguments.iter().zip(&declared.parameters);
            let operands =
                arguments.map(|(term, &kind)| self.operand(term, kind == Kind::Symbol)).collect::<Result<_>>()?;
            return Ok(self.emit(Opcode::Text(TextOpcode::Foreign(id)), operands, call.span));
        }
        let word_size = self.context.word_size;
        let mut operands = Vec::with_capacity(call.arguments.len());
        let mut last_operand_from = 0;
        for (index, argument) in call.arguments.iter().enumerate() {
            // `min` and `max` take their arguments two at a time.
            if operands.len() == 2 && matches!(call.functor, Functor::Min | Functor::Max) {
                operands = vec![self.emit(opcode(call, word_size, last_operand_from), operands, call.span)];
            }
            last_operand_from = self.code.steps.len();
            let as_text = call.operand == Kind::Symbol && (index == 0 || call.functor != Functor::Substr);
            operands.push(self.operand(argument, as_text)?);
        }
        Ok(self.emit(opcode(call, word_size, last_operand_from), operands, call.span))
    }

    /// Emits the steps of a match. The step that matches also checks the pattern, so a row looks it up only once.
    fn matches(&mut self, pattern: &Expr, subject: &Expr) -> Result<Operand> {
        let (pattern, on_invalid, span) = match pattern {
            Expr::Call(call) if call.functor == Functor::Pattern => (&call.arguments[0], OnInvalid::Fail, call.span),
            Expr::Constant(_) => (pattern, OnInvalid::Ignore, Span::default()),
            _ => (pattern, OnInvalid::Warn, Span::default()),
        };
        let operands = vec![self.operand(pattern, true)?, self.operand(subject, true)?];
        Ok(self.emit(Opcode::Text(TextOpcode::Match(on_invalid)), operands, span))
    }

    fn emit(&mut self, opcode: Opcode, operands: Vec<Operand>, span: Span) -> Operand {
        let register = self.free_registers.pop().unwrap_or(self.code.registers);
        self.code.registers = self.code.registers.max(register + 1);
        for operand in &operands {
            if let Operand::Register(read) = operand {
                self.free_registers.push(*read);
            }
        }
        self.code.steps.push(Instruction { opcode, operands, register, span });
        Operand::Register(register)
    }
}

fn opcode(call: &Call, word_size: WordSize, last_operand_from: usize) -> Opcode {
    let Call { functor, operand, result, is_checked, .. } = *call;
    let arithmetic = Arithmetic::new(word_size, is_checked);
    Opcode::Text(match (functor, operand, result) {
        (Functor::Cat, ..) => TextOpcode::Cat,
        (Functor::Strlen, ..) => TextOpcode::Strlen,
        (Functor::Substr, ..) => TextOpcode::Substr(arithmetic),
        (Functor::Pattern, ..) => TextOpcode::Pattern,
        (Functor::Min, Kind::Symbol, _) => TextOpcode::Least,
        (Functor::Max, Kind::Symbol, _) => TextOpcode::Greatest,
        (Functor::Convert, Kind::Symbol, _) => TextOpcode::Parse(result, arithmetic),
        (Functor::Convert, _, Kind::Symbol) => TextOpcode::Print(operand, arithmetic),
        _ => return Opcode::Numeric { functor, operand, result, arithmetic, last_operand_from },
    })
}
