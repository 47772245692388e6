//! The protocol between the stand-in and the runtime.
//!
//! A call is a method of [`Runtime`] that a [`calls!`] list names. Its signature is the only definition: the decoding
//! here and the stand-in's `protocol.h` both come from its types. A message is its length, a header, and then the
//! call's arguments or its result.

mod wire;

pub use wire::{
    ArrayId, Bytes, Declarations, EventId, ExecutableId, GraphId, KernelId, MipmapId, ModuleId, NodeId, PoolId,
    StreamId, UserObjectId, Wire,
};
pub(crate) use wire::{choice, record};

use crate::host_memory::Protection;
use crate::runtime::Runtime;
use crate::status::{Answer, Failure};

record! {
    /// The first message of a process.
    struct Hello {
        process: u64,
        address_limit: u64,
        /// `CUDA_LAUNCH_BLOCKING`
        launches_block: bool,
    }
}

record! {
    struct Welcome {
        /// The file that holds the device's memory.
        path: String,
        start: u64,
        bytes: u64,
    }
}

record! {
    struct Request {
        thread: u64,
        call: u32,
        /// The CUDA call that the program made.
        api: String,
        /// The thread's current device.
        device: i32,
        /// The call came by a name that makes stream 0 the thread's own.
        is_per_thread: bool,
        /// The next files that stacks refer to by number.
        new_files: Vec<Bytes>,
        stack: Vec<u64>,
        ranges: Vec<String>,
    }
}

record! {
    /// The call's result follows if it succeeded.
    struct Reply {
        thread: u64,
        status: u32,
        /// `cudaGetLastError` should return the status.
        is_error: bool,
        reason: String,
        /// What kernels have printed.
        output: Bytes,
        complaints: Bytes,
        protections: Vec<Protection>,
    }
}

pub(crate) struct Entry {
    pub name: &'static str,
    /// Otherwise it returns that kernel's error.
    pub survives_faults: bool,
    pub answer: fn(&mut Runtime, &[u8]) -> Answer<Vec<u8>>,
    /// In C++: its result, and then its parameters.
    pub types: fn(&mut Declarations) -> Vec<String>,
}

/// A method whose parameters and result can cross the socket.
pub(crate) trait Handler<'r, Parameters> {
    fn answer(self, runtime: &mut Runtime<'r>, arguments: &[u8]) -> Answer<Vec<u8>>;
    fn types(self, declarations: &mut Declarations) -> Vec<String>;
}

fn damaged() -> Failure {
    Failure::Unsupported("a damaged message from its stand-in".into())
}

macro_rules! handlers {
    ($(($($argument:ident: $parameter:ident),*))*) => {$(
        impl<'r, Method, Value: Wire, $($parameter: Wire),*> Handler<'r, ($($parameter,)*)> for Method
        where
            Method: FnOnce(&mut Runtime<'r>, $($parameter),*) -> Answer<Value>,
        {
            fn answer(self, runtime: &mut Runtime<'r>, arguments: &[u8]) -> Answer<Vec<u8>> {
                let input = &mut { arguments };
                $(let $argument = $parameter::read(input).ok_or_else(damaged)?;)*
                if !input.is_empty() {
                    return Err(damaged());
                }
                let mut output = Vec::new();
                self(runtime, $($argument),*)?.write(&mut output);
                Ok(output)
            }

            fn types(self, declarations: &mut Declarations) -> Vec<String> {
                vec![Value::cpp_name(declarations), $($parameter::cpp_name(declarations)),*]
            }
        }
    )*};
}

handlers!(()(a: A)(a: A, b: B)(a: A, b: B, c: C)(a: A, b: B, c: C, d: D)(a: A, b: B, c: C, d: D, e: E));

/// Lists a module's calls. Those after `survive_faults` are answered even after a kernel has failed.
macro_rules! calls {
    ($($name:ident),* $(; survive_faults: $($survivor:ident),*)?) => {
        pub(crate) const CALLS: &[$crate::protocol::Entry] =
            &[$($crate::protocol::calls!(@entry $name false),)* $($($crate::protocol::calls!(@entry $survivor true),)*)?];
    };
    (@entry $name:ident $survives_faults:literal) => {
        $crate::protocol::Entry {
            name: stringify!($name),
            survives_faults: $survives_faults,
            answer: |runtime, arguments| $crate::protocol::Handler::answer(Runtime::$name, runtime, arguments),
            types: |declarations| $crate::protocol::Handler::types(Runtime::$name, declarations),
        }
    };
}

pub(crate) use calls;

/// `fields` are types and names.
pub fn cpp_structure(name: &str, fields: &[(String, &str)]) -> String {
    let members: String = fields.iter().map(|(cpp_type, field)| format!("    {cpp_type} {field}{{}};\n")).collect();
    let names: Vec<_> = fields.iter().map(|&(_, field)| field).collect();
    let visit = format!("    template <class Visit> void fields(Visit &&visit) {{ visit({}); }}\n", names.join(", "));
    format!("struct {name} {{\n{members}{visit}}};")
}

/// The text of `protocol.h`.
pub(crate) fn header(table: &[&Entry]) -> String {
    let mut declarations = Declarations::default();
    for name in [Hello::cpp_name, Welcome::cpp_name, Request::cpp_name, Reply::cpp_name] {
        name(&mut declarations);
    }
    let mut functions = String::new();
    for (number, entry) in table.iter().enumerate() {
        let types = (entry.types)(&mut declarations);
        let (result, parameters) = (&types[0], types[1..].iter().zip('a'..));
        let declared: Vec<_> = parameters.clone().map(|(cpp_type, name)| format!("{cpp_type} {name}")).collect();
        let passed: String = parameters.map(|(_, name)| format!(", {name}")).collect();
        let (name, declared) = (entry.name, declared.join(", "));
        functions +=
            &format!("inline Answer<{result}> {name}({declared}) {{ return ask<{result}>({number}{passed}); }}\n");
    }
    let declarations = declarations.0.join("\n");
    format!("#pragma once\n#include \"wire.h\"\nnamespace gpu {{\n{declarations}\n{functions}}}\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_whole_message_comes_back_and_a_cut_one_is_refused(api: String, stack: Vec<u64>, device: i32, cut: usize) {
            let request = Request { api, stack, device, ..Request::default() };
            let mut bytes = Vec::new();
            request.write(&mut bytes);
            prop_assert_eq!(Request::read(&mut &bytes[..]), Some(request));
            prop_assert_eq!(Request::read(&mut &bytes[..cut % bytes.len()]), None);
        }
    }

    #[test]
    fn the_header_has_each_calls_own_types() {
        let header = header(&crate::calls::table());
        assert!(header.contains("inline Answer<cudaStream_t> create_stream(uint32_t a, int32_t b)"));
        assert!(header.find("struct Protection {") < header.find("struct Reply {"));
    }
}
