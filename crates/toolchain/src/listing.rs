//! Runs nvdisasm.

use crate::cache::Key;
use crate::tool::scratch_folder;
use crate::{Toolkit, run};
use anyhow::{Result, ensure};
use std::fs::File;
use std::process::Command;

const FLAGS: [&str; 3] = ["-c", "-gi", "-hex"];

impl Toolkit {
    /// The listing of a cubin, or only of the sections that hold the symbols with these indices.
    pub(crate) fn listing(&self, cubin: &[u8], symbols: Option<&[usize]>) -> Result<String> {
        let mut flags = FLAGS.map(String::from).to_vec();
        if let Some(symbols) = symbols {
            flags.push("-fun".into());
            flags.push(symbols.iter().map(usize::to_string).collect::<Vec<_>>().join(","));
        }
        let key = Key::default().with_stamp(&self.tool("nvdisasm")).with_names(&flags).with(cubin);
        let entry = self.cache.entry("listings", &key, |folder| {
            let scratch = scratch_folder()?;
            let input = scratch.path().join("module.cubin");
            std::fs::write(&input, cubin)?;
            let listing = File::create(folder.join("listing"))?;
            run(Command::new(self.tool("nvdisasm")).args(&flags).arg(input).stdout(listing.try_clone()?))?;
            ensure!(listing.metadata()?.len() > 0, "nvdisasm listed nothing");
            Ok(())
        })?;
        Ok(String::from_utf8_lossy(&std::fs::read(entry.join("listing"))?).into_owned())
    }
}
