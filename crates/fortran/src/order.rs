//! Puts files in an order in which modules come before their users.

use crate::modules::{defined, needed};
use crate::syntax::Statement;

fn defines(file: &[Statement], module: &String) -> bool {
    file.iter().any(|statement| defined(statement) == Some(module))
}

pub fn by_modules(mut files: Vec<Vec<Statement>>) -> Vec<Statement> {
    let mut ordered = Vec::new();
    while !files.is_empty() {
        let waits = |file: &[Statement]| {
            let mut used = file.iter().filter_map(needed);
            used.any(|module| !defines(file, module) && files.iter().any(|other| defines(other, module)))
        };
        // In a cycle, the first `use` of a module that is not there yet gets the error.
        let ready = files.iter().position(|file| !waits(file)).unwrap_or(0);
        ordered.extend(files.remove(ready));
    }
    ordered
}
