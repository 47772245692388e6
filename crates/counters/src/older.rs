//! What an access costs on a GPU from before Volta.

use warpsight_engine::Access;
use warpsight_gpu::Cost;
use warpsight_gpu::banks::Direction;
use warpsight_gpu::rules::{KEPLER_ROW_BYTES, Rules};
use warpsight_sass::isa::{Action, Space, Update};

/// What only those GPUs count.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Figures {
    pub transactions: u64,
    /// Kepler's, in the bank size that was not chosen.
    pub passes_in_other_mode: u64,
}

impl Figures {
    #[inline(always)]
    pub fn add(&mut self, more: Figures, times: u64) {
        self.transactions += times * more.transactions;
        self.passes_in_other_mode += times * more.passes_in_other_mode;
    }
}

#[inline(never)]
pub fn cost(rules: Rules, access: &Access) -> (Cost, Figures) {
    let (op, mut figures) = (access.op, Figures::default());
    let (addresses, mask, bytes) = (&access.addresses(KEPLER_ROW_BYTES), access.pattern.mask, op.bytes.into());
    let direction = match op.action {
        Action::Load { .. } => Direction::Load,
        Action::Store { .. } => Direction::Store,
        Action::Atomic { update: Update::CompareAndStore { .. }, .. } => Direction::Try,
        Action::Atomic { .. } => Direction::Update,
    };
    let cost = match access.space {
        Space::Global => {
            let transfer = rules.global(addresses, mask, bytes, direction == Direction::Load && op.scope.is_none());
            figures.transactions = transfer.transactions.into();
            transfer.sectors
        }
        Space::Shared if rules != Rules::Maxwell => {
            if let Rules::Kepler { eight_byte_mode } = rules {
                let other = Rules::Kepler { eight_byte_mode: !eight_byte_mode };
                figures.passes_in_other_mode = other.shared(addresses, mask, bytes, direction).actual.into();
            }
            rules.shared(addresses, mask, bytes, direction)
        }
        Space::Constant(_) => rules.constant(addresses, mask, bytes),
        Space::Shared | Space::Local => access.cost(),
    };
    (cost, figures)
}
