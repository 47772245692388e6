//! Where in a Python program a finding was met: the line that launched the kernel, and the tests that were running.

use warpsight_report::{Finding, Location};
use warpsight_runtime::Call;

#[derive(Default)]
pub struct Origin {
    launch: Option<Location>,
    tests: Vec<String>,
}

impl Origin {
    /// The finding has been met during this call.
    pub fn note(&mut self, call: Call) {
        if self.launch.is_none() {
            let line = call.host.lines(call.stack).into_iter().find(|line| line.file.ends_with(".py"));
            self.launch = line.map(|line| Location::new(&line.file, line.line, ""));
        }
        let test = warpsight_report::test_among(call.ranges);
        self.tests.extend(test.filter(|test| !self.tests.iter().any(|known| known == test)).map(String::from));
    }

    pub fn add_to(&self, mut finding: Finding) -> Finding {
        finding.add_origin(self.launch.as_ref(), &self.tests);
        finding
    }
}
