//! The types that cross the socket: their bytes, and their names in C++. `stand-in/wire.h` has the same encoding.

/// The C++ declarations that are needed so far, each after those that it uses.
#[derive(Default)]
pub struct Declarations(pub Vec<String>);

impl Declarations {
    pub fn add(&mut self, declaration: String) {
        if !self.0.contains(&declaration) {
            self.0.push(declaration);
        }
    }
}

pub trait Wire: Sized {
    fn cpp_name(declarations: &mut Declarations) -> String;
    /// `None` if the input ends early, or holds no such value.
    fn read(input: &mut &[u8]) -> Option<Self>;
    fn write(&self, output: &mut Vec<u8>);
}

macro_rules! numbers {
    ($($number:ty = $cpp_name:literal),*) => {$(
        impl Wire for $number {
            fn cpp_name(_: &mut Declarations) -> String {
                $cpp_name.into()
            }

            fn read(input: &mut &[u8]) -> Option<Self> {
                let (bytes, rest) = input.split_first_chunk()?;
                *input = rest;
                Some(<$number>::from_ne_bytes(*bytes))
            }

            fn write(&self, output: &mut Vec<u8>) {
                output.extend(self.to_ne_bytes());
            }
        }
    )*};
}

numbers!(u8 = "uint8_t", u32 = "uint32_t", i32 = "int32_t", u64 = "Word", f32 = "float");

impl Wire for () {
    fn cpp_name(_: &mut Declarations) -> String {
        "Nothing".into()
    }

    fn read(_: &mut &[u8]) -> Option<Self> {
        Some(())
    }

    fn write(&self, _: &mut Vec<u8>) {}
}

impl Wire for bool {
    fn cpp_name(_: &mut Declarations) -> String {
        "bool".into()
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        u8::read(input).map(|byte| byte != 0)
    }

    fn write(&self, output: &mut Vec<u8>) {
        output.push((*self).into());
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bytes(pub Vec<u8>);

impl Wire for Bytes {
    fn cpp_name(_: &mut Declarations) -> String {
        "std::string".into()
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        let length = u64::read(input)?;
        input.split_off(..length as usize).map(|bytes| Bytes(bytes.into()))
    }

    fn write(&self, output: &mut Vec<u8>) {
        (self.0.len() as u64).write(output);
        output.extend_from_slice(&self.0);
    }
}

impl Wire for String {
    fn cpp_name(declarations: &mut Declarations) -> String {
        Bytes::cpp_name(declarations)
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        Bytes::read(input).map(|bytes| String::from_utf8_lossy(&bytes.0).into())
    }

    fn write(&self, output: &mut Vec<u8>) {
        (self.len() as u64).write(output);
        output.extend_from_slice(self.as_bytes());
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn cpp_name(declarations: &mut Declarations) -> String {
        format!("std::vector<{}>", T::cpp_name(declarations))
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        (0..u64::read(input)?).map(|_| T::read(input)).collect()
    }

    fn write(&self, output: &mut Vec<u8>) {
        (self.len() as u64).write(output);
        self.iter().for_each(|element| element.write(output));
    }
}

impl<T: Wire + Copy + Default, const N: usize> Wire for [T; N] {
    fn cpp_name(declarations: &mut Declarations) -> String {
        format!("std::array<{}, {N}>", T::cpp_name(declarations))
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        let mut elements = [T::default(); N];
        for element in &mut elements {
            *element = T::read(input)?;
        }
        Some(elements)
    }

    fn write(&self, output: &mut Vec<u8>) {
        self.iter().for_each(|element| element.write(output));
    }
}

/// Defines a structure on both sides.
macro_rules! record {
    ($(#[$about:meta])* struct $name:ident { $($(#[$field_about:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$about])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name { $($(#[$field_about])* pub $field: $type,)* }

        impl $crate::protocol::Wire for $name {
            fn cpp_name(declarations: &mut $crate::protocol::Declarations) -> String {
                let fields = [$((<$type as $crate::protocol::Wire>::cpp_name(declarations), stringify!($field)),)*];
                declarations.add($crate::protocol::cpp_structure(stringify!($name), &fields));
                stringify!($name).into()
            }

            fn read(input: &mut &[u8]) -> Option<Self> {
                Some($name { $($field: $crate::protocol::Wire::read(input)?,)* })
            }

            fn write(&self, output: &mut Vec<u8>) {
                $($crate::protocol::Wire::write(&self.$field, output);)*
            }
        }
    };
}

/// Defines an enumeration on both sides. The first choice is the default.
macro_rules! choice {
    ($(#[$about:meta])* enum $name:ident { $($(#[$variant_about:meta])* $variant:ident,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$variant_about])* $variant,)* }

        impl Default for $name {
            fn default() -> Self {
                [$($name::$variant),*][0]
            }
        }

        impl $crate::protocol::Wire for $name {
            fn cpp_name(declarations: &mut $crate::protocol::Declarations) -> String {
                let variants = stringify!($($variant),*);
                declarations.add(format!("enum class {} : uint8_t {{ {variants} }};", stringify!($name)));
                stringify!($name).into()
            }

            fn read(input: &mut &[u8]) -> Option<Self> {
                [$($name::$variant),*].get(usize::from(<u8 as $crate::protocol::Wire>::read(input)?)).copied()
            }

            fn write(&self, output: &mut Vec<u8>) {
                output.push(*self as u8);
            }
        }
    };
}

macro_rules! handles {
    ($($name:ident = $cpp_name:literal,)*) => {$(
        /// The program holds it as a pointer of CUDA's type. 0 is none.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl Wire for $name {
            fn cpp_name(_: &mut Declarations) -> String {
                $cpp_name.into()
            }

            fn read(input: &mut &[u8]) -> Option<Self> {
                u64::read(input).map($name)
            }

            fn write(&self, output: &mut Vec<u8>) {
                self.0.write(output);
            }
        }
    )*};
}

handles! {
    StreamId = "cudaStream_t",
    EventId = "cudaEvent_t",
    GraphId = "cudaGraph_t",
    NodeId = "cudaGraphNode_t",
    ExecutableId = "cudaGraphExec_t",
    UserObjectId = "cudaUserObject_t",
    PoolId = "cudaMemPool_t",
    ArrayId = "cudaArray_t",
    MipmapId = "cudaMipmappedArray_t",
    ModuleId = "ModuleId",
    KernelId = "KernelId",
}

pub(crate) use {choice, record};
