//! A warp's notes in a form that is easy to change.

use crate::trace::{Detail, Note, Touch, WarpTrace};

/// A note with its own lines.
#[derive(Clone)]
pub struct Event {
    pub run: u32,
    pub site: usize,
    pub detail: Detail,
    pub lines: Vec<Touch>,
}

impl Event {
    pub fn removal(run: u32, site: usize) -> Event {
        Event { run, site, detail: Detail::Removed, lines: Vec::new() }
    }

    pub fn remove(&mut self) {
        *self = Event::removal(self.run, self.site);
    }

    pub fn is_global(&self) -> bool {
        matches!(self.detail, Detail::Global { .. })
    }

    pub fn sectors(&self) -> u32 {
        self.lines.iter().map(|touch| touch.sectors.count_ones()).sum()
    }

    /// Makes it a global access of these lines, which takes L1 one wavefront for each 128 bytes.
    pub fn set_global(&mut self, mut lines: Vec<Touch>) {
        lines.truncate(u8::MAX.into());
        self.lines = lines;
        self.detail = Detail::Global { passes: self.sectors().div_ceil(4) as u8, lines: self.lines.len() as u8 };
    }
}

pub fn rewrite(warp: &mut WarpTrace, change: impl FnOnce(&WarpTrace, &mut Vec<Event>)) {
    let event = |(note, lines): (&Note, &[Touch])| Event {
        run: note.run,
        site: note.site as usize,
        detail: note.detail,
        lines: lines.to_vec(),
    };
    let mut events: Vec<_> = warp.accesses().map(event).collect();
    change(warp, &mut events);
    let note = |event: &Event| Note { run: event.run, site: event.site as u32, detail: event.detail };
    warp.notes = events.iter().map(note).collect();
    warp.lines = events.into_iter().flat_map(|event| event.lines).collect();
}

/// Says yes to a given share of the times that it is asked, evenly spread.
#[derive(Clone, Copy, Default)]
pub struct Quota(f64);

impl Quota {
    /// One that says yes the first time.
    pub fn eager() -> Quota {
        Quota(1.0 - f64::EPSILON)
    }

    pub fn is_due(&mut self, share: f64) -> bool {
        self.0 += share.clamp(0.0, 1.0);
        let is_due = self.0 >= 1.0;
        if is_due {
            self.0 -= 1.0;
        }
        is_due
    }
}
