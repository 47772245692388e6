//! Puts files in an order in which modules come before their users.

use crate::syntax::{Kind, Statement};

fn defines(file: &[Statement], module: &str) -> bool {
    file.iter()
        .any(|it| matches!(&it.kind, Kind::Header(header) if header.keyword == "module" && header.name == module))
}

pub fn by_modules(mut files: Vec<Vec<Statement>>) -> Vec<Statement> {
    let mut ordered = Vec::new();
    while !files.is_empty() {
        let waits = |file: &[Statement]| {
            let mut used = file.iter().filter_map(|it| if let Kind::Use(used) = &it.kind { Some(used) } else { None });
            used.any(|used| !defines(file, &used.module) && files.iter().any(|other| defines(other, &used.module)))
        };
        // In a cycle, the first `use` of a module that is not there yet gets the error.
        let ready = files.iter().position(|file| !waits(file)).unwrap_or(0);
        ordered.extend(files.remove(ready));
    }
    ordered
}
