//! A CUDA toolkit on this machine.

use crate::{Cache, install};
use anyhow::{Context, Result, bail};
use std::path::{Path, PathBuf};

const OLDEST_MAJOR_VERSION: u32 = 12;

#[derive(Clone, Debug)]
pub struct Toolkit {
    pub root: PathBuf,
    pub origin: Origin,
    /// 13000 for CUDA 13.0.
    pub version: u32,
    pub(crate) cache: Cache,
    /// Whether libraries that it lacks may be fetched.
    pub(crate) may_download: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Chosen,
    System,
    /// pip installed it as a dependency of warpsight's own wheel.
    Wheel,
    Downloaded,
}

/// Where to look for a toolkit.
#[derive(Clone, Debug)]
pub struct Search {
    pub chosen: Option<PathBuf>,
    pub cache: Cache,
}

impl Search {
    /// The toolkit to use, if any, and why others on this machine were passed over.
    pub fn find(&self) -> Result<(Option<Toolkit>, Vec<anyhow::Error>)> {
        let only_fetched = self.chosen.as_deref() == Some(Path::new("fetched"));
        if let Some(root) = self.chosen.as_ref().filter(|_| !only_fetched) {
            return Ok((Some(Toolkit::open(root, Origin::Chosen, &self.cache)?), Vec::new()));
        }
        let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
        let on_path =
            which::which("nvcc").ok().and_then(|nvcc| Some(nvcc.canonicalize().ok()?.ancestors().nth(2)?.into()));
        let system = (named.map(|root| (root, Origin::System)))
            .chain(install::beside_executable().map(|root| (root, Origin::Wheel)))
            .chain(on_path.into_iter().chain(["/usr/local/cuda".into()]).map(|root| (root, Origin::System)))
            .filter(|_| !only_fetched);
        let mut passed_over = Vec::new();
        for (root, origin) in
            system.chain([(install::root(&self.cache), Origin::Downloaded)]).filter(|(root, _)| root.is_dir())
        {
            match Toolkit::open(&root, origin, &self.cache) {
                Ok(toolkit) => return Ok((Some(toolkit), passed_over)),
                Err(why) => passed_over.push(why),
            }
        }
        Ok((None, passed_over))
    }

    pub fn find_or_install(&self, may_download: bool) -> Result<Toolkit> {
        let (found, passed_over) = self.find()?;
        if let Some(toolkit) = found {
            return Ok(Toolkit { may_download, ..toolkit });
        }
        passed_over.iter().for_each(|why| eprintln!("warpsight: {why}"));
        if !may_download {
            bail!("no CUDA toolkit was found, and downloads are forbidden; name one with --toolkit");
        }
        install::install(&self.cache)?;
        Ok(Toolkit { may_download, ..Toolkit::open(&install::root(&self.cache), Origin::Downloaded, &self.cache)? })
    }
}

impl Toolkit {
    pub(crate) fn open(root: &Path, origin: Origin, cache: &Cache) -> Result<Toolkit> {
        let mut toolkit = Toolkit {
            root: root.canonicalize().unwrap_or(root.into()),
            origin,
            version: 0,
            cache: cache.clone(),
            may_download: false,
        };
        let lacks = |what: &str| format!("the CUDA toolkit in {} has no {what}", root.display());
        for tool in ["nvcc", "nvdisasm"] {
            let is_there = toolkit.tool(tool).metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
            anyhow::ensure!(is_there, lacks(&format!("bin/{tool}")));
        }
        let header =
            std::fs::read(toolkit.include().join("cuda_runtime_api.h")).with_context(|| lacks("runtime headers"))?;
        let header = String::from_utf8_lossy(&header);
        let version = header.lines().find_map(|line| line.strip_prefix("#define CUDART_VERSION")?.trim().parse().ok());
        toolkit.version = version.with_context(|| lacks("version"))?;
        if toolkit.major_version() < OLDEST_MAJOR_VERSION {
            bail!("the CUDA toolkit in {} is older than CUDA {OLDEST_MAJOR_VERSION}", root.display());
        }
        anyhow::ensure!(toolkit.runtime_library().is_file(), lacks(&toolkit.runtime_name()));
        Ok(toolkit)
    }

    pub fn major_version(&self) -> u32 {
        self.version / 1000
    }

    pub fn tool(&self, name: &str) -> PathBuf {
        self.root.join("bin").join(name)
    }

    pub(crate) fn include(&self) -> PathBuf {
        self.root.join("include")
    }

    pub(crate) fn runtime_name(&self) -> String {
        format!("libcudart.so.{}", self.major_version())
    }

    pub(crate) fn libraries(&self) -> PathBuf {
        let folders =
            ["lib64".into(), format!("lib/{}-linux-gnu", std::env::consts::ARCH)].map(|it| self.root.join(it));
        folders.into_iter().find(|folder| folder.join(self.runtime_name()).is_file()).unwrap_or(self.root.join("lib"))
    }

    pub(crate) fn runtime_library(&self) -> PathBuf {
        self.libraries().join(self.runtime_name())
    }

    /// Tells the user's source files from those of the toolkit, the system and the compiler.
    pub fn is_users(&self, file: &str) -> bool {
        let path = Path::new(file);
        let shipped = [
            self.include(),
            self.root.join("bin"),
            self.root.join("targets"),
            "/usr/include".into(),
            "/usr/lib".into(),
        ];
        let is_generated =
            file.contains("tmpxft_") || file.starts_with('<') || file.contains(warpsight_fortran::GENERATED);
        !shipped.iter().any(|folder| path.starts_with(folder)) && !is_generated && !self.is_fetched_library(path)
    }
}

/// The host compiler that nvcc needs, even for device code.
pub fn host_compiler() -> Result<PathBuf> {
    which::which("g++").ok().context(
        "g++ is not installed, and NVIDIA's compiler needs it: `sudo apt install g++` on Debian or Ubuntu, \
         `sudo dnf install gcc-c++` on Fedora",
    )
}
