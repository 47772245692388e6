//! Device `printf`. As in CUDA, the host's C library formats each conversion.

use super::service::Thread;
use std::ffi::CString;

const WIDEST_FIELD: usize = 1 << 16;

enum Argument {
    Integer(u64),
    Real(f64),
    Text(CString),
}

/// The text, and the number of arguments used.
pub fn format(thread: &Thread, format: u64, mut arguments: u64) -> (Vec<u8>, u32) {
    let (format, mut text, mut used) = (thread.text(format), Vec::new(), 0);
    let mut next = |bytes: u64| {
        used += 1;
        arguments = arguments.wrapping_add(bytes - 1) / bytes * bytes;
        let value = thread.number(arguments, bytes).unwrap_or(0);
        arguments = arguments.wrapping_add(bytes);
        value
    };
    let mut rest = format.iter().copied().peekable();
    while let Some(byte) = rest.next() {
        if byte != b'%' || rest.next_if_eq(&b'%').is_some() {
            text.push(byte);
            continue;
        }
        let mut spec = String::from("%");
        while let Some(byte) = rest.next_if(|byte| b"-+ #.*0123456789".contains(byte)) {
            spec += &if byte == b'*' { (next(4) as i32).to_string() } else { char::from(byte).to_string() };
        }
        let length: String =
            std::iter::from_fn(|| rest.next_if(|byte| b"hlLzjt".contains(byte))).map(char::from).collect();
        let conversion = rest.next().map_or(String::new(), |byte| char::from(byte).to_string());
        let (passed_as, argument) = match conversion.as_str() {
            "d" | "i" | "u" | "o" | "x" | "X" if length.contains(|size| size != 'h') => {
                ("ll", Argument::Integer(next(8)))
            }
            "d" | "i" | "u" | "o" | "x" | "X" => (&length[..length.len().min(2)], Argument::Integer(next(4))),
            "c" => ("", Argument::Integer(next(4))),
            "p" => ("", Argument::Integer(next(8))),
            "e" | "E" | "f" | "F" | "g" | "G" | "a" | "A" => ("", Argument::Real(f64::from_bits(next(8)))),
            "s" => {
                let text = Some(next(8))
                    .filter(|&address| address != 0)
                    .map_or(b"(null)".into(), |address| thread.text(address));
                ("", Argument::Text(CString::new(text).expect("text ends before its first zero")))
            }
            _ => {
                text.extend((spec + &length + &conversion).bytes());
                continue;
            }
        };
        text.extend(convert(&(spec + passed_as + &conversion), &argument));
    }
    (text, used)
}

fn convert(spec: &str, argument: &Argument) -> Vec<u8> {
    let spec = CString::new(spec).expect("a conversion has no zero");
    let print = |into: &mut [u8]| {
        let (buffer, room) = (into.as_mut_ptr().cast(), into.len());
        // SAFETY: `spec` is one conversion, with no `*`, `$` or `n`, for an argument of this kind.
        unsafe {
            match argument {
                Argument::Integer(value) => libc::snprintf(buffer, room, spec.as_ptr(), *value),
                Argument::Real(value) => libc::snprintf(buffer, room, spec.as_ptr(), *value),
                Argument::Text(text) => libc::snprintf(buffer, room, spec.as_ptr(), text.as_ptr()),
            }
        }
    };
    let mut text = vec![0; (print(&mut []).max(0) as usize).min(WIDEST_FIELD) + 1];
    print(&mut text);
    text.pop();
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(spec: &str, arguments: &[u64]) -> String {
        let mut memory: Vec<u8> = arguments.iter().flat_map(|argument| argument.to_le_bytes()).collect();
        let start = memory.len() as u64;
        memory.extend(spec.bytes());
        let read_byte = |address: u64| memory.get(address as usize).copied();
        String::from_utf8(format(&Thread::reading(&read_byte), start, 0).0).unwrap()
    }

    #[test]
    fn arguments_are_aligned_to_their_size() {
        assert_eq!(printed("%d %5.1f%%", &[7, 2.25f64.to_bits()]), "7   2.2%");
    }

    #[test]
    fn conversions_that_could_harm_us_are_printed_as_they_stand() {
        assert_eq!(printed("%n %1$s %ls %", &[0]), "%n %1$s (null) %");
    }
}
