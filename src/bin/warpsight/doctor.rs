//! `warpsight doctor`

use crate::arguments::Tools;
use anyhow::{Result, anyhow};
use warpsight::simd_level;
use warpsight_toolchain::{Library, Origin, Search, Supply, fortran_compiler, host_compiler, installer};

/// Returns 1 if `warpsight run` could not work.
pub fn doctor(tools: &Tools) -> Result<u8> {
    let search = tools.chosen().search()?;
    let checks = [
        ("g++", host_compiler().map(|path| path.display().to_string())),
        ("CUDA toolkit", toolkit(&search, tools.no_download)),
        ("SIMD", simd_level().map(String::from)),
        ("cache", search.cache.check().map(|()| search.cache.root.display().to_string())),
    ];
    let mut text = String::new();
    for (name, outcome) in &checks {
        text += &match outcome {
            Ok(found) => format!("ok       {name}: {found}\n"),
            Err(problem) => format!("MISSING  {name}: {problem:#}\n"),
        };
    }
    text += &match fortran_compiler() {
        Ok(path) => format!("ok       gfortran: {}\n", path.display()),
        Err(problem) => format!("optional gfortran: {problem:#}\n"),
    };
    text += &libraries(&search, tools.no_download);
    crate::output::print(&text)?;
    Ok(checks.iter().any(|(_, outcome)| outcome.is_err()).into())
}

/// Only some programs need them.
fn libraries(search: &Search, no_download: bool) -> String {
    let toolkit = search.find().ok().and_then(|(found, _)| found);
    let line = |library: Library| {
        let (mark, state) = match toolkit.as_ref().map_or(Supply::NotYetFetched, |toolkit| toolkit.supply_of(library)) {
            Supply::Toolkit => ("ok", "in the toolkit"),
            Supply::Fetched => ("ok", "fetched by warpsight"),
            Supply::NotYetFetched if no_download => ("optional", "not in the toolkit, and downloads are forbidden"),
            Supply::NotYetFetched => ("optional", "not here yet; the first build that needs it fetches it with pip"),
            Supply::None => ("optional", "not in the toolkit; install it there, or give `--toolkit fetched`"),
        };
        format!("{mark:<9}{}: {state}\n", library.name())
    };
    let lacking = "         cuDNN, cuSPARSE, cuSOLVER and NCCL have no stand-in, so their calls fail\n";
    Library::WITH_STAND_IN.map(line).concat() + lacking
}

fn toolkit(search: &Search, no_download: bool) -> Result<String> {
    let (found, passed_over) = search.find()?;
    let state = match found {
        Some(toolkit) => {
            let origin = match toolkit.origin {
                Origin::Chosen => "as chosen",
                Origin::System => "installed on this machine",
                Origin::Wheel => "installed with warpsight",
                Origin::Downloaded => "fetched by warpsight",
            };
            format!(
                "{}.{} in {} ({origin})",
                toolkit.major_version(),
                toolkit.version % 1000 / 10,
                toolkit.root.display()
            )
        }
        None if no_download => {
            return Err(anyhow!("none was found, and downloads are forbidden; name one with --toolkit"));
        }
        None => installer().map(|_| "none yet; the first run fetches NVIDIA's compiler with pip".to_owned())?,
    };
    Ok(passed_over.iter().fold(state, |state, why| format!("{state}\n         passed over: {why}")))
}
