use super::*;
use warpsight_report::Metric as Stored;
use warpsight_report::{Kernel, Metrics};

const KERNEL: &str = "_Z5storePdi";
const PROCESS: Process = Process { id: 7, name: "=app" };

/// Two launches of one warp that stores doubles twice: with one replay in 7 instructions, and with none.
fn k40() -> Report {
    let launch = |passes| {
        let mut metrics = Metrics::default();
        metrics.count(Stored::named("inst_executed"), 7);
        metrics.count(Stored::named("warpsight__requests_shared_op_st"), 2);
        metrics.count(Stored::named("warpsight__bytes_requested_shared_op_st"), 512);
        metrics.count(Stored::named("l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum"), passes);
        metrics.count(Stored::named("smsp__thread_inst_executed.sum"), 1234);
        metrics.count(Stored::TheoreticalOccupancy, 25);
        Launch { kernel: KERNEL.into(), grid: [1; 3], block: [32, 1, 1], metrics, ..Launch::default() }
    };
    let kernels = vec![Kernel { kernel: KERNEL.into(), ..Kernel::default() }];
    Report {
        gpu: "Tesla K40c".into(),
        capability: 35,
        launches: vec![launch(3), launch(2)],
        kernels,
        ..Report::default()
    }
}

fn named(names: &str) -> Vec<&'static Metric> {
    names.split(',').flat_map(|name| find(name).unwrap()).collect()
}

#[test]
fn nvprofs_table() {
    let table = nvprof_table(
        &k40(),
        &PROCESS,
        &named("shared_store_replay"),
        &named("shared_replay_overhead,shared_efficiency"),
    );
    let expected = r#"==7== Profiling application: =app
==7== Profiling result:
==7== Event result:
Invocations                                Event Name         Min         Max         Avg       Total
Device "Tesla K40c (0)"
    Kernel: store(double*, int)
          2                       shared_store_replay           0           1           0           1

==7== Metric result:
Invocations                               Metric Name                        Metric Description         Min         Max         Avg
Device "Tesla K40c (0)"
    Kernel: store(double*, int)
          2                    shared_replay_overhead             Shared Memory Replay Overhead    0.000000    0.142857    0.071429
          2                         shared_efficiency                  Shared Memory Efficiency      66.67%     100.00%      83.33%

"#;
    assert_eq!(table, expected);
}

#[test]
fn nsights_csv() {
    let csv = nsight_csv(&[(&k40(), named("smsp__thread_inst_executed"))], &PROCESS);
    let expected = r#""1","7","'=app","127.0.0.1","store(double *, int)","1","7","(32, 1, 1)","(1, 1, 1)","0","3.5","Command line profiler metrics","smsp__thread_inst_executed.sum","inst","1,234""#;
    assert_eq!(csv.lines().nth(2), Some(expected));
}

#[test]
fn the_text_profilers_log() {
    let log = profiler_log(&k40(), &named("shared_store_replay"));
    let expected = [
        "method,occupancy,shared_store_replay",
        "method=[ _Z5storePdi ] occupancy=[ 0.250 ] shared_store_replay=[ 1 ] ",
    ];
    assert_eq!(log.lines().collect::<Vec<_>>()[3..5], expected);
}

#[test]
fn a_name_that_is_wrong_or_foreign_says_so() {
    assert!(find("shared_replay_overhaed").err().unwrap().contains("the nearest is `shared_replay_overhead`"));
    assert_eq!(named("stall_*").len(), 10);
    let obstacle = |name| named(name)[0].obstacle(&k40()).unwrap_or_default();
    assert!(
        obstacle("warp_serialize")
            .starts_with("the Tesla K40c has no `warp_serialize`, which is for compute capability 1.x")
    );
    assert!(obstacle("ipc").contains("timing model") && obstacle("branch").is_empty());
}

#[test]
fn names_are_unique_and_an_empty_launch_gives_numbers() {
    for metric in all() {
        assert_eq!(all().iter().filter(|other| other.name == metric.name).count(), 1, "{}", metric.name);
        assert!(metric.instead.is_empty() || find(metric.instead).is_ok(), "{}", metric.instead);
        assert!(metric.value(&k40(), &Launch::default()).is_finite(), "{}", metric.name);
    }
}
