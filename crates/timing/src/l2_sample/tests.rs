use super::*;
use warpsight_gpu::Gpu;

const MIB_LINES: u64 = 8192;
const MIB: f64 = 1048576.0;

fn event(step: u32, line: u64, kind: Use, words: u32) -> Event {
    Event { wave: 0, step, line, request: line as u32, block: 0, site: 0, words, kind }
}

fn play(events: impl Iterator<Item = Event>) -> L2Outcome {
    let mut log = AccessLog::default();
    for event in events.filter(|event| is_sampled(event.line)) {
        log.start_block();
        log.add(event);
    }
    log.play(&Gpu::named("h100").unwrap().timing, 1, 1.0, |_| true)
}

fn passes(count: u32, mebibytes: u64, kind: Use, words: u32) -> SiteTraffic {
    let pass = |pass| (0..mebibytes * MIB_LINES).map(move |line| event(100 * pass, line, kind, words));
    play((0..count).flat_map(pass)).sites[0]
}

#[test]
fn data_is_read_again_only_if_it_outgrows_l2() {
    let reread = |count, mebibytes| passes(count, mebibytes, Use::Read, u32::MAX).bytes_reread / MIB;
    assert_eq!([reread(1, 64), reread(3, 20), reread(3, 64)], [0.0, 0.0, 128.0]);
}

#[test]
fn partly_written_sectors_are_read_when_they_leave() {
    let (whole, partial) = (passes(1, 64, Use::Write, u32::MAX), passes(1, 64, Use::Write, 0x0101_0101));
    assert_eq!((whole.bytes_written / MIB).round(), 64.0 - 25.0);
    assert_eq!((whole.bytes_completed, partial.bytes_completed), (0.0, whole.bytes_written));

    let fields =
        |field: u32| (0..64 * MIB_LINES).map(move |line| event(0, line, Use::Write, 0x0f0f_0f0f << (4 * field)));
    assert_eq!(play((0..2).flat_map(fields)).sites[0].bytes_completed, 0.0);
}

#[test]
fn lone_half_lines_each_open_a_row() {
    let cost = |stride| play((0..MIB_LINES).map(|index| event(0, index * stride, Use::Read, 1))).read_cost;
    assert_eq!([cost(1), cost(REGION_LINES)], [1.0, 101.0 / 64.0]);
}

#[test]
fn only_blocks_that_make_the_same_request_merge() {
    let share = |blocks: u32, requests: u32| {
        let block = |block| {
            (0..MIB_LINES).map(move |line| Event { block, request: block % requests, ..event(0, line, Use::Read, 1) })
        };
        play((0..blocks).flat_map(block)).sites[0].merged_share
    };
    assert_eq!([share(1, 1), share(2, 1), share(2, 2)], [0.0, 0.5, 0.0]);
}

#[test]
fn a_full_log_keeps_the_same_events_however_they_were_shared() {
    let kept = |workers: usize| {
        let mut random = fastrand::Rng::with_seed(4);
        let mut logs: Vec<_> = (0..workers).map(|_| AccessLog::default()).collect();
        for step in 0..3 * MOST_EVENTS / 2 {
            let log = &mut logs[step % workers];
            log.start_block();
            log.add(event(step as u32, random.u64(..1 << 20), Use::Write, 1));
        }
        let mut all = AccessLog::default();
        logs.into_iter().for_each(|log| all.merge(log));
        all.events.sort_unstable();
        (all.halvings, all.events)
    };
    let alone = kept(1);
    assert!(alone.0 == 1 && alone == kept(3));
}
