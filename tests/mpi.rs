//! Programs that pass device buffers to the system's MPI, on two ranks.

use crate::common::{Run, files, run_with, warpsight};
use crate::projects::succeeds;

/// CI runs as root, perhaps on one core. The ranks talk through shared memory.
pub const OPEN_MPI: [(&str, &str); 5] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
    ("OMPI_MCA_btl", "self,vader"),
];

fn built(test: &str, compiler: &[&str]) -> String {
    let app = files(test, &[("app", b"")]).join("app").display().to_string();
    succeeds(warpsight(&[&["env", "--own-nvfortran"], compiler, &["-o", &app]].concat()));
    app
}

fn on_two_ranks(program: &[&str]) -> Run {
    succeeds(run_with("mpirun", &[&["--only", "checks", "--", "-n", "2"], program].concat(), &OPEN_MPI))
}

#[test]
fn cpp_passes_device_buffers_and_a_send_that_is_too_early_is_a_race() {
    let app = built("mpi-cpp", &["nvcc", "-arch=sm_90", "-g", "-ccbin", "mpicxx", "tests/programs/ranks.cu"]);
    let run = on_two_ranks(&[&app]);
    assert_eq!(run.stdout, "done\n");
    assert!(run.report().findings.iter().all(|finding| finding.kind == "leak"), "{}", run.stderr);
    assert_eq!(run.report().launches.len(), 10);

    let early = on_two_ranks(&[&app, "early"]);
    early.says("MPI_Sendrecv races with a write in `count_from`").says("MPI does not wait for streams");
    assert_eq!(early.errors().len(), 1, "{}", early.stderr);
}

#[test]
fn fortran_exchanges_halos_on_the_device() {
    let run = on_two_ranks(&[&built("mpi-fortran", &["mpif90", "-cuda", "tests/fortran/halo.cuf"])]);
    assert_eq!(run.stdout, "  121.  122.  123.  124.    3.\n");
    assert!(run.report().findings.is_empty() && run.report().launches.len() == 2, "{}", run.stderr);
}
