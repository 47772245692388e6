//! Calls made straight on a runtime, with no program and no compiler.

use crate::calls::copies::{CopyRequest, Duty, Side, Unit};
use crate::calls::memory::MemoryType;
use crate::calls::submit::{Place, Target};
use crate::protocol::{GraphId, NodeId, PoolId, StreamId};
use crate::runtime::{Caller, Runtime};
use crate::schedule::NON_BLOCKING;
use crate::status::{Answer, Failure};
use crate::{Assembly, Call, Compiler, Event, HostProcess, Machine, Monitor, Order, Region, Running, Status, Waiter};
use std::sync::{Arc, Mutex};
use warpsight_engine::{Launch, Memory, Program};
use warpsight_gpu::Gpu;

const PAGEABLE: u64 = 0x1000_0000;

/// Keeps each transfer's order, and the addresses of the host's races.
#[derive(Default)]
struct Witness {
    transfers: Mutex<Vec<Order>>,
    races: Mutex<Vec<u64>>,
}

impl Monitor for Witness {
    fn launch<'a>(&'a self, _: Call, _: &Arc<Program>, _: &Launch, _: &Order, _: &Waiter) -> Running<'a> {
        unreachable!("no module is loaded")
    }

    fn event(&self, _: Call, event: Event) {
        match event {
            Event::Transfer { order, .. } => self.transfers.lock().unwrap().push(order.clone()),
            Event::HostAccess { address, .. } => self.races.lock().unwrap().push(address),
            _ => {}
        }
    }

    fn watches_host(&self) -> bool {
        true
    }
}

impl Compiler for Witness {
    fn listing(&self, _: &[u8], _: Option<&[usize]>) -> Result<String, String> {
        Err("there is no compiler".into())
    }

    fn is_users(&self, _: &str) -> bool {
        true
    }

    fn assemble(&self, _: &[u8], _: Assembly) -> Result<Vec<u8>, String> {
        Err("there is no compiler".into())
    }

    fn link(&self, _: &[Vec<u8>], _: u32) -> Result<Vec<u8>, String> {
        Err("there is no compiler".into())
    }
}

fn with_runtime(test: impl FnOnce(&mut Runtime, &Witness) -> Answer<()>) {
    let (gpu, witness, waiter) = (Gpu::named("h100").unwrap(), Witness::default(), Waiter::default());
    let host = HostProcess::new(0, &witness);
    let (machine, memory) = (Machine { gpu: &gpu, devices: 2 }, Memory::new(1 << 30).unwrap());
    assert_eq!(test(&mut Runtime::new(machine, &witness, &witness, &host, &waiter, memory), &witness), Ok(()));
}

fn on(stream: StreamId) -> Target {
    Target { stream, ..Target::default() }
}

fn synchronous() -> Target {
    Target { place: Place::Synchronous, ..Target::default() }
}

fn copying(to: u64, from: u64) -> CopyRequest {
    let side = |pointer| Side { pointer, pitch: 4, ..Side::default() };
    CopyRequest {
        to: side(to),
        from: side(from),
        extent: [4, 1, 1],
        kind: 4,
        unit: Unit::Bytes,
        ..CopyRequest::default()
    }
}

fn fill(runtime: &mut Runtime, target: Target, start: u64, value: u32) -> Answer<NodeId> {
    runtime.fill(target, Region::linear(start, 4), value, 1)
}

fn status_of<T>(answer: Answer<T>) -> Option<Status> {
    match answer.err()? {
        Failure::Refused { status, .. } | Failure::Quiet(status) | Failure::Negative(status) => Some(status),
        Failure::BadPointer { .. } => Some(Status::INVALID_VALUE),
        _ => None,
    }
}

#[test]
fn the_host_waits_for_a_copy_only_where_cuda_says_so() {
    with_runtime(|runtime, witness| {
        let device = runtime.allocate(8, MemoryType::Device, 0)?;
        let pinned = runtime.allocate(8, MemoryType::Host, 0)?;
        for (to, from, target, is_awaited) in [
            (device, PAGEABLE, synchronous(), false),
            (device, pinned, synchronous(), true),
            (device + 4, device, synchronous(), false),
            (PAGEABLE, device, on(StreamId(0)), true),
            (pinned, device, on(StreamId(0)), false),
            (pinned + 4, pinned, on(StreamId(0)), true),
        ] {
            runtime.copy(target, copying(to, from))?;
            assert_eq!(witness.transfers.lock().unwrap().pop().unwrap().is_awaited(), is_awaited, "{to:#x} {from:#x}");
        }
        Ok(())
    });
}

#[test]
fn work_behind_a_host_function_waits_and_other_streams_do_not() {
    with_runtime(|runtime, _| {
        let device = runtime.allocate(8, MemoryType::Device, 0)?;
        let [held, free] = [runtime.create_stream(0, 0)?, runtime.create_stream(0, 0)?];
        runtime.host_function(on(held), 1, 0)?;
        fill(runtime, on(held), device, 1)?;
        fill(runtime, on(free), device + 4, 2)?;
        assert_eq!(runtime.memory.read(device, 8), Some(vec![0, 0, 0, 0, 2, 2, 2, 2]));
        assert_eq!(runtime.copy(on(held), copying(device, PAGEABLE))?.duty, Duty::Stage);
        assert_eq!(runtime.synchronize_stream(held), Err(Failure::Blocked));

        runtime.caller = Caller::default();
        let task = runtime.next_host_task(0)?;
        assert_eq!(runtime.next_host_task(task.number), Err(Failure::Blocked));
        assert_eq!(runtime.memory.read(device, 4), Some(vec![1; 4]));
        runtime.synchronize_stream(held)
    });
}

#[test]
fn a_touch_races_only_until_the_host_has_waited() {
    with_runtime(|runtime, witness| {
        let pinned = runtime.allocate(8, MemoryType::Host, 0)?;
        fill(runtime, on(StreamId(0)), pinned, 1)?;
        assert!(runtime.host_touches(pinned + 1, 1, false)?);
        fill(runtime, on(StreamId(0)), pinned, 1)?;
        runtime.synchronize_device()?;
        runtime.host_touches(pinned + 2, 1, true)?;
        assert_eq!(*witness.races.lock().unwrap(), [pinned + 1]);
        assert!(!runtime.host_touches(PAGEABLE, 1, true)?);
        Ok(())
    });
}

#[test]
fn a_captured_fork_runs_side_by_side_and_its_join_after_both() {
    with_runtime(|runtime, witness| {
        let device = runtime.allocate(16, MemoryType::Device, 0)?;
        let [main, side] = [runtime.create_stream(0, 0)?, runtime.create_stream(NON_BLOCKING, 0)?];
        let event = runtime.create_event(0)?;
        runtime.begin_capture(main, GraphId(0), Vec::new(), 0)?;
        runtime.record_event(on(main), event, 0)?;
        runtime.await_event(on(side), event, 0)?;
        fill(runtime, on(main), device, 1)?;
        fill(runtime, on(side), device + 4, 2)?;
        runtime.record_event(on(side), event, 0)?;
        runtime.await_event(on(main), event, 0)?;
        runtime.copy(on(main), copying(device + 8, device + 4))?;
        let graph = runtime.end_capture(main)?;
        assert_eq!((runtime.graph_nodes(graph, true)?.len(), runtime.graph_edges(graph)?.from.len()), (2, 2));
        assert!(witness.transfers.lock().unwrap().is_empty());

        let executable = runtime.instantiate(graph, 0)?;
        runtime.launch_graph(executable, main)?;
        let orders = witness.transfers.lock().unwrap();
        assert!(
            orders[1].may_overlap(&orders[0])
                && !orders[2].may_overlap(&orders[0])
                && !orders[2].may_overlap(&orders[1])
        );
        assert_eq!(runtime.memory.read(device + 8, 4), Some(vec![2; 4]));
        Ok(())
    });
}

#[test]
fn a_wait_under_capture_spoils_it() {
    with_runtime(|runtime, _| {
        let stream = runtime.create_stream(0, 0)?;
        runtime.begin_capture(stream, GraphId(0), Vec::new(), 0)?;
        assert_eq!(status_of(runtime.synchronize_stream(stream)), Some(Status::CAPTURE_UNSUPPORTED));
        assert_eq!(status_of(runtime.end_capture(stream)), Some(Status::CAPTURE_INVALIDATED));
        runtime.synchronize_stream(stream)
    });
}

#[test]
fn an_update_takes_new_work_of_the_same_shape_only() {
    with_runtime(|runtime, _| {
        let device = runtime.allocate(4, MemoryType::Device, 0)?;
        let mut graphs = Vec::new();
        for values in [&[1][..], &[2], &[3, 4]] {
            let graph = runtime.create_graph(0)?;
            for &value in values {
                fill(runtime, Target { place: Place::NewNode, graph, ..Target::default() }, device, value)?;
            }
            graphs.push(graph);
        }
        let executable = runtime.instantiate(graphs[0], 0)?;
        assert_eq!(runtime.update_executable(executable, graphs[1])?.result, 0);
        assert_ne!(runtime.update_executable(executable, graphs[2])?.result, 0);
        runtime.launch_graph(executable, StreamId(0))?;
        assert_eq!(runtime.memory.read(device, 4), Some(vec![2; 4]));
        Ok(())
    });
}

#[test]
fn a_pools_memory_needs_the_pools_own_leave_on_another_device() {
    with_runtime(|runtime, _| {
        let plain = runtime.allocate(4, MemoryType::Device, 0)?;
        let pooled = runtime.allocate_in_stream(on(StreamId(0)), PoolId(0), 4)?.start;
        assert_eq!([plain, pooled].map(|start| runtime.forbidding_owner(1, start)), [Some(0); 2]);
        runtime.caller.device = 1;
        runtime.enable_peer_access(0, 0)?;
        assert_eq!([plain, pooled].map(|start| runtime.forbidding_owner(1, start)), [None, Some(0)]);
        runtime.free_in_stream(on(StreamId(0)), pooled)?;
        assert_eq!(status_of(runtime.free_in_stream(on(StreamId(0)), pooled)), Some(Status::INVALID_VALUE));
        Ok(())
    });
}
