//! The facts of a Java program, with the long names that a bytecode front end gives them.
//!
//! Classes come in packages. Most references stay inside a package, which keeps points-to sets to hundreds of objects.

use std::io::Result;

use crate::folder::{Folder, row};
use crate::random::Random;
use crate::scale::Scale;

/// The classes of a package. The first is the root of the others.
const PACKAGE: u64 = 24;
/// The virtual methods of a package's root, of which a subclass overrides some.
const METHODS: u64 = 16;
/// Methods of a class that nothing calls, as most of a library is.
const UNUSED_METHODS: u64 = 120;
const FIELDS: u64 = 12;
const INSTRUCTIONS: u64 = 14;
const OBJECT: &str = "java.lang.Object";
const DESCRIPTOR: &str = "(Ljava/lang/Object;)Ljava/lang/Object;";

/// The relations of instructions, any of which a small program may lack.
const INSTRUCTION_RELATIONS: [&str; 13] = [
    "ActualParam",
    "AssignCast",
    "AssignLocal",
    "AssignReturnValue",
    "LoadArrayIndex",
    "LoadInstanceField",
    "LoadStaticField",
    "SpecialMethodInvocation",
    "StaticMethodInvocation",
    "StoreArrayIndex",
    "StoreInstanceField",
    "StoreStaticField",
    "VirtualMethodInvocation",
];

fn class_name(class: u64) -> String {
    format!("org.example.application.package{}.Class{class}", class / PACKAGE)
}

fn method_name(class: u64, name: &str) -> String {
    format!("<{}: {OBJECT} {name}({OBJECT})>", class_name(class))
}

pub fn java(folder: &mut Folder, scale: Scale) -> Result<()> {
    for relation in INSTRUCTION_RELATIONS {
        folder.file(relation)?;
    }
    let mut writer = Writer { folder, random: Random(1), class: 0 };
    for class in 0..scale.count(2_400).next_multiple_of(PACKAGE) {
        writer.class = class;
        writer.write_class()?;
    }
    Ok(())
}

/// Writes one class after another.
struct Writer<'a> {
    folder: &'a mut Folder,
    random: Random,
    class: u64,
}

impl Writer<'_> {
    fn root(&self) -> u64 {
        self.class - self.class % PACKAGE
    }

    fn neighbour(&mut self) -> u64 {
        self.root() + self.random.below(PACKAGE)
    }

    fn write_class(&mut self) -> Result<()> {
        let (name, rank) = (class_name(self.class), self.class % PACKAGE);
        let parent = if rank == 0 { OBJECT.into() } else { class_name(self.root() + self.random.popular(rank, 2)) };
        row!(self.folder, "DirectSuperclass", name, parent);
        if rank == 0 || self.random.chance(40) {
            row!(self.folder, "DirectSuperinterface", name, format!("org.example.Interface{}", self.random.below(50)));
        }
        for method in 0..METHODS {
            if rank == 0 || self.random.chance(25) {
                self.write_method(&format!("virtual{method}"), true)?;
            }
        }
        self.write_method("<init>", true)?;
        self.write_method("create", false)?;
        if rank.is_multiple_of(8) {
            self.write_method(if self.class == 0 { "main" } else { "<clinit>" }, false)?;
        }
        (0..UNUSED_METHODS).try_for_each(|method| self.declare(&format!("unused{method}")).map(drop))
    }

    fn declare(&mut self, name: &str) -> Result<String> {
        let method = method_name(self.class, name);
        row!(self.folder, "Method", method, name, OBJECT, class_name(self.class), OBJECT, DESCRIPTOR, 1);
        Ok(method)
    }

    /// Variable 0 is `this`, 1 the parameter and 2 a new object. Each instruction may define one more.
    fn write_method(&mut self, name: &str, has_this: bool) -> Result<()> {
        let method = self.declare(name)?;
        if has_this {
            row!(self.folder, "ThisVar", method, format!("{method}/$r0"));
        }
        row!(self.folder, "FormalParam", 0, method, format!("{method}/$r1"));
        let class = class_name(self.neighbour());
        let heap = format!("{method}/new {class}/0");
        row!(self.folder, "NormalHeap", heap, class);
        row!(self.folder, "AssignHeapAllocation", format!("{method}/2"), 2, heap, format!("{method}/$r2"), method, 1);
        for index in 3..INSTRUCTIONS {
            self.write_instruction(&method, index)?;
        }
        let result = format!("{method}/$r{}", self.random.below(INSTRUCTIONS));
        row!(self.folder, "Return", format!("{method}/return"), INSTRUCTIONS, result, method);
        Ok(())
    }

    fn write_instruction(&mut self, method: &str, index: u64) -> Result<()> {
        let variable = |number: u64| format!("{method}/$r{number}");
        let (at, to) = (format!("{method}/{index}"), variable(index));
        let (from, base) = (variable(self.random.below(index)), variable(self.random.popular(index, 2)));
        let field = format!("<{}: {OBJECT} field{}>", class_name(self.root()), self.random.below(FIELDS));
        let other = self.neighbour();
        let global = format!("<{}: {OBJECT} instance>", class_name(other));
        let kind = self.random.below(100);
        match kind {
            0..14 => {
                let callee = method_name(self.root(), &format!("virtual{}", self.random.below(METHODS)));
                row!(self.folder, "VirtualMethodInvocation", at, index, callee, base, method);
            }
            14..20 => {
                row!(self.folder, "SpecialMethodInvocation", at, index, method_name(other, "<init>"), base, method)
            }
            20..26 => row!(self.folder, "StaticMethodInvocation", at, index, method_name(other, "create"), method),
            26..74 => row!(self.folder, "AssignLocal", at, index, from, to, method),
            74..80 => row!(self.folder, "AssignCast", at, index, from, to, class_name(other), method),
            80..89 => row!(self.folder, "LoadInstanceField", at, index, to, base, field, method),
            89..93 => row!(self.folder, "StoreInstanceField", at, index, from, base, field, method),
            93..95 => row!(self.folder, "LoadArrayIndex", at, index, to, base, method),
            95 => row!(self.folder, "StoreArrayIndex", at, index, from, base, method),
            96..99 => row!(self.folder, "LoadStaticField", at, index, to, global, method),
            _ => row!(self.folder, "StoreStaticField", at, index, from, global, method),
        }
        if kind < 26 {
            row!(self.folder, "ActualParam", 0, at, from);
            row!(self.folder, "AssignReturnValue", at, to);
        }
        Ok(())
    }
}
