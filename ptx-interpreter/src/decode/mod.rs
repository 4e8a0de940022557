//! Turns a function's syntax into [`Code`], inlining what it calls.

mod access;
mod allocation;
mod instruction;
mod operand;
mod scope;

use rustc_hash::FxHashMap;

use crate::LoadError;
use crate::code::{Code, Instruction, Op, Register, Registers, Special};
use crate::layout::{DYNAMIC_SHARED, Globals};
use crate::syntax::{Function, Operand, Space, Statement, Unit, Variable};
use scope::{Label, Scopes, Symbol};

/// A failure whose line the caller knows.
type Result<T> = std::result::Result<T, String>;

pub fn function<'t>(
    unit: &'t Unit<'t>,
    globals: &Globals,
    function: &'t Function<'t>,
) -> std::result::Result<Code, LoadError> {
    let mut decoder = Decoder::new(unit);
    match decoder.whole(globals, function) {
        Ok(()) => Ok(decoder.finish()),
        Err(cause) => Err(LoadError::new(decoder.line, cause)),
    }
}

struct Decoder<'t> {
    unit: &'t Unit<'t>,
    /// Until `finish`, its branches name labels, and each declared register has a row of its own.
    code: Code,
    scopes: Scopes<'t>,
    /// The instruction at each label.
    labels: Vec<usize>,
    /// The functions that are being decoded, outermost first, each with the label at its end.
    calls: Vec<(&'t str, Label)>,
    constants: FxHashMap<u64, Register>,
    specials: FxHashMap<Special, Register>,
    /// A shared variable has one address, however often its function is inlined.
    shared: FxHashMap<*const Variable<'t>, u64>,
    /// The line and the guard of the current instruction.
    line: u32,
    guard: Option<(Register, bool)>,
}

/// The register that holds the carry flag.
const CARRY: Register = 0;

impl<'t> Decoder<'t> {
    fn new(unit: &'t Unit<'t>) -> Self {
        Self {
            unit,
            code: Code { registers: CARRY as usize + 1, ..Code::default() },
            scopes: Scopes::default(),
            labels: Vec::new(),
            calls: Vec::new(),
            constants: FxHashMap::default(),
            specials: FxHashMap::default(),
            shared: FxHashMap::default(),
            line: 0,
            guard: None,
        }
    }

    fn whole(&mut self, globals: &Globals, function: &'t Function<'t>) -> Result<()> {
        self.scopes.open();
        let placed = &globals.layout.variables;
        for (variable, placed) in self.unit.variables_in(Space::Global).zip(placed) {
            let symbol = Symbol::variable(Space::Global, placed.address, variable);
            self.scopes.declare(variable.name, symbol)?;
        }
        for variable in self.unit.variables_in(Space::Shared) {
            self.declare_variable(variable)?;
        }
        let arguments = function.results.iter().chain(&function.parameters).map(|variable| {
            let (space, layout) = match function.is_entry {
                true => (Space::Param, &mut self.code.parameters),
                false => (Space::Local, &mut self.code.local),
            };
            Symbol::variable(space, layout.place(variable), variable)
        });
        let arguments = arguments.collect();
        self.inline(function, arguments)?;
        self.emit(Op::Exit, [], []);
        Ok(())
    }

    /// Decodes a body in which the results and then the parameters stand for `arguments`.
    fn inline(&mut self, function: &'t Function<'t>, arguments: Vec<Symbol>) -> Result<()> {
        let (callers, end) = (self.scopes.enter_function(), self.new_label());
        self.calls.push((function.name, end));
        for (variable, argument) in
            function.results.iter().chain(&function.parameters).zip(arguments)
        {
            self.scopes.declare(variable.name, argument)?;
        }
        self.block(&function.body)?;
        self.calls.pop();
        self.scopes.leave_function(callers);
        self.guard = None;
        self.bind(end);
        Ok(())
    }

    fn call(&mut self, operands: &[Operand<'t>]) -> Result<()> {
        use Operand::{List, Name};
        let (results, name, arguments): (&[_], _, &[_]) = match operands {
            [List(results), Name(name), List(arguments)] => (results, name, arguments),
            [List(results), Name(name)] => (results, name, &[]),
            [Name(name), List(arguments)] => (&[], name, arguments),
            [Name(name)] => (&[], name, &[]),
            _ => return Err("only direct calls are implemented".into()),
        };
        let callee = self.unit.functions.iter().find(|it| it.name == *name && !it.is_entry);
        let callee = callee.ok_or_else(|| format!("no function `{name}` is defined"))?;
        if self.calls.iter().any(|(caller, _)| caller == name) {
            return Err("recursion is not implemented".into());
        }
        if (results.len(), arguments.len()) != (callee.results.len(), callee.parameters.len()) {
            return Err(format!("`{name}` has another number of parameters or results"));
        }
        let declared = callee.results.iter().chain(&callee.parameters);
        let symbols = results.iter().chain(arguments).zip(declared).map(|(argument, declared)| {
            match self.symbol(argument)? {
                it @ Symbol::Variable { space: Space::Local, bytes, .. }
                    if bytes == declared.bytes =>
                {
                    Ok(it)
                }
                _ => {
                    Err(format!("`{}` needs a `.param` of {} bytes", declared.name, declared.bytes))
                }
            }
        });
        let (symbols, after) = (symbols.collect::<Result<_>>()?, self.new_label());
        if let Some((predicate, value)) = self.guard {
            self.guard = Some((predicate, !value));
            self.emit(Op::Branch(after), [], []);
        }
        self.inline(callee, symbols)?;
        self.bind(after);
        Ok(())
    }

    fn block(&mut self, body: &'t [Statement<'t>]) -> Result<()> {
        self.scopes.open();
        // A label is known throughout its block, and any other name from its declaration on.
        for statement in body {
            if let &Statement::Label { name, line } = statement {
                self.line = line;
                let label = self.new_label();
                self.scopes.declare(name, Symbol::Label(label))?;
            }
        }
        body.iter().try_for_each(|statement| self.statement(statement))?;
        self.scopes.close();
        Ok(())
    }

    fn statement(&mut self, statement: &'t Statement<'t>) -> Result<()> {
        match *statement {
            Statement::Block(ref body) => self.block(body),
            Statement::Instruction(ref instruction) => self.instruction(instruction),
            Statement::Variable(ref variable) => self.declare_variable(variable),
            Statement::Label { name, .. } => self.label(name).map(|label| self.bind(label)),
            Statement::Registers { name, count, bits, line } => {
                self.line = line;
                let register = self.new_registers(count.unwrap_or(1));
                match count {
                    Some(count) => self.scopes.declare_numbered(name, count, register, bits),
                    None => self.scopes.declare(name, Symbol::Register { register, bits }),
                }
            }
            Statement::BranchTargets { name, ref labels, line } => {
                self.line = line;
                let labels = labels.iter().map(|name| self.label(name)).collect::<Result<_>>()?;
                self.scopes.declare(name, Symbol::BranchTargets(labels))
            }
        }
    }

    fn declare_variable(&mut self, variable: &'t Variable<'t>) -> Result<()> {
        self.line = variable.line;
        let symbol = match variable.space {
            Space::Shared if variable.bytes == 0 => {
                Symbol::variable(Space::Shared, DYNAMIC_SHARED, variable)
            }
            Space::Shared => {
                let address = self.shared.entry(variable);
                let address = *address.or_insert_with(|| self.code.shared.place(variable));
                Symbol::variable(Space::Shared, address, variable)
            }
            _ => Symbol::variable(Space::Local, self.code.local.place(variable), variable),
        };
        self.scopes.declare(variable.name, symbol)
    }

    fn new_registers(&mut self, count: u32) -> Register {
        self.code.registers += count as usize;
        self.code.registers as Register - count
    }

    fn new_label(&mut self) -> Label {
        self.labels.push(0);
        self.labels.len() - 1
    }

    fn bind(&mut self, label: Label) {
        self.labels[label] = self.code.instructions.len();
    }

    fn emit(
        &mut self,
        op: Op,
        results: impl IntoIterator<Item = Register>,
        operands: impl IntoIterator<Item = Register>,
    ) {
        let (results, operands) = (Registers::from_iter(results), Registers::from_iter(operands));
        let (guard, line) = (self.guard, self.line);
        self.code.instructions.push(Instruction { op, guard, results, operands, line });
    }

    fn finish(self) -> Code {
        let Self { mut code, labels, constants, specials, .. } = self;
        for instruction in &mut code.instructions {
            instruction.op.targets().iter_mut().for_each(|target| *target = labels[*target]);
        }
        code.constants.extend(constants.into_iter().map(|(word, register)| (register, word)));
        code.specials.extend(specials.into_iter().map(|(special, register)| (register, special)));
        allocation::share_rows(&mut code);
        code
    }
}

impl Op {
    fn targets(&mut self) -> &mut [usize] {
        match self {
            Self::Branch(target) => std::slice::from_mut(target),
            Self::IndexedBranch(targets) => targets,
            _ => &mut [],
        }
    }
}
