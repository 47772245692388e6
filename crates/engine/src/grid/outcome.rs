//! What a launch leaves behind.

use crate::fault::Faults;
use crate::{DeviceCall, Fault, Touched};

/// Which blocks an observer has seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Share {
    /// Some of those that ran in the grid's order.
    InOrder,
    /// Some of those that ran out of order.
    Listed,
    /// One block of this cluster, from start to end.
    Alone { cluster: u64 },
    /// The beginning of one block that was to run alone.
    Unfinished,
}

pub struct Outcome<O> {
    /// Which blocks each has seen depends on scheduling, so merge them in a way that does not.
    pub observers: Vec<(Share, O)>,
    pub faults: Vec<Fault>,
    /// In block order.
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub touched: Touched,
    /// It called a function of the driver's, such as `printf` or `malloc`.
    pub called_driver: bool,
    /// In block order.
    pub device_calls: Vec<DeviceCall>,
    pub instructions: u64,
}

/// What is kept of the room for one block.
pub(crate) struct Remains<O> {
    pub observer: O,
    pub faults: Faults,
    /// Each with its block.
    pub printed: Vec<(u64, Vec<u8>)>,
    pub complaints: Vec<(u64, Vec<u8>)>,
    pub touched: Touched,
    pub called_driver: bool,
    pub device_calls: Vec<(u64, DeviceCall)>,
}

impl<O> Outcome<O> {
    pub(super) fn gather(all: impl Iterator<Item = (Share, Remains<O>)>, instructions: u64) -> Outcome<O> {
        let mut observers = Vec::new();
        let mut faults = Faults::default();
        let mut printed = Vec::new();
        let mut complaints = Vec::new();
        let mut touched = Touched::default();
        let mut called_driver = false;
        let mut device_calls = Vec::new();
        for (share, remains) in all {
            observers.push((share, remains.observer));
            remains.faults.into_list().into_iter().for_each(|fault| faults.add(fault));
            printed.extend(remains.printed);
            complaints.extend(remains.complaints);
            touched.merge(&remains.touched);
            called_driver |= remains.called_driver;
            device_calls.extend(remains.device_calls);
        }
        device_calls.sort_by_key(|&(block, _)| block);
        Outcome {
            observers,
            faults: faults.into_list(),
            stdout: in_block_order(printed),
            stderr: in_block_order(complaints),
            touched,
            called_driver,
            device_calls: device_calls.into_iter().map(|(_, call)| call).collect(),
            instructions,
        }
    }

    pub fn map<P>(self, mut change: impl FnMut(O) -> P) -> Outcome<P> {
        let Outcome { observers, faults, stdout, stderr, touched, called_driver, device_calls, instructions } = self;
        let observers = observers.into_iter().map(|(share, observer)| (share, change(observer))).collect();
        Outcome { observers, faults, stdout, stderr, touched, called_driver, device_calls, instructions }
    }
}

fn in_block_order(mut texts: Vec<(u64, Vec<u8>)>) -> Vec<u8> {
    texts.sort_by_key(|&(block, _)| block);
    texts.into_iter().flat_map(|(_, text)| text).collect()
}
