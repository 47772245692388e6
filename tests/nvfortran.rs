//! Projects that call `nvfortran`, built under `warpsight env`.

use crate::common::{ROOT, Run, TOOL, command, files, finish, in_folder, run};
use crate::projects::{PYTHON, succeeds};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Its path has a space.
fn copy_of(project: &str) -> PathBuf {
    let folder = files(&format!("copy of {project}"), &[("empty", b"")]);
    succeeds(finish(command("cp").arg("-r").arg(format!("{ROOT}/tests/projects/{project}/.")).arg(&folder)));
    folder
}

fn in_environment(folder: &Path, words: &[&str]) -> Run {
    finish(command(TOOL).current_dir(folder).env_remove("FC").args(["env", "--own-nvfortran"]).args(words))
}

#[test]
fn make_builds_two_folders_with_an_archive_and_objects_in_c_and_cuda() {
    let folder = copy_of("fortran_make");
    succeeds(in_environment(&folder, &["make"])).says("not NVIDIA's compiler");
    let run = run(folder.join("app/app"), &[]);
    assert_eq!(run.stdout, " -60.0 -66.0 -78.0 -84.0\n -288.0 4 24.0\n", "{}", run.stderr);
    assert!(run.says("not nvfortran's").errors().is_empty(), "{}", run.stderr);
    assert!(run.report().sources.keys().any(|file| file.ends_with("physics/constants.cuf")));
}

#[test]
fn cmake_finds_the_compiler_and_a_race_has_fortrans_subscripts() {
    let folder = copy_of("fortran_cmake");
    let cmake = PYTHON.join("bin/cmake").display().to_string();
    succeeds(in_environment(&folder, &[&cmake, "-B", "build", "-DCMAKE_BUILD_TYPE=Debug"]));
    succeeds(finish(command(&cmake).current_dir(&folder).args(["--build", "build"])));
    let run = run(folder.join("build/app"), &["--only", "checks"]);
    run.says("both touch `tile(3, 2)`").says("write by thread x=4,y=2").says("smoothing.F90:11");
    assert_eq!(run.stdout, "8 T\n");
}

#[test]
fn a_real_compiler_is_hidden_only_on_request() {
    let folder = files("nvfortran-real", &[("nvfortran", b"#!/bin/sh\necho real\n")]);
    std::fs::set_permissions(folder.join("nvfortran"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let printed = |options: &[&str], script: &str| {
        let mut tool = command(TOOL);
        succeeds(finish(tool.env("PATH", &path).env_remove("FC").arg("env").args(options).args(["sh", "-c", script])))
            .stdout
    };
    assert_eq!(printed(&[], "nvfortran -V; echo \"[$FC]\""), "real\n[]\n");
    assert!(printed(&["--own-nvfortran"], "nvfortran -V").contains("not NVIDIA's compiler"));
}

#[test]
fn mistakes_and_what_we_lack_fail_the_command_by_name() {
    let folder = files(
        "nvfortran-mistakes",
        &[("acc.f90", b"real :: a(4)\n!$acc enter data copyin(a)\nend\n"), ("user.cuf", b"use absent\nend\n")],
    );
    for (line, message) in [
        ("-c -acc acc.f90", "acc.f90:2: warpsight does not support the directive `!$acc enter`"),
        ("-c user.cuf", "user.cuf:1: can't find `absent.mod`"),
        ("-c -i8 acc.f90", "does not support -i8"),
        ("-c -zap acc.f90", "unknown switch: -zap"),
        ("missing.o", "can't read missing.o"),
        ("acc.f90 -o", "-o needs a value"),
    ] {
        let run = in_folder(&folder, &format!("env --own-nvfortran pgfortran {line}"));
        assert_eq!(run.says(message).status, Some(1));
    }
    succeeds(in_folder(&folder, "env --own-nvfortran nvfortran -c acc.f90"));
    succeeds(in_folder(&folder, "env --own-nvfortran nvfortran acc.o"));
    succeeds(run(folder.join("a.out"), &[]));
}
