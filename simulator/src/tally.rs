//! The sites that a launch has reached.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use warpsafe_core::ir::{Kernel, SiteId};

use crate::code::{Code, Pc};

pub(crate) struct Tally {
    /// For each site, whether a thread got to a barrier or an access there. Empty without coverage.
    reached: Vec<AtomicBool>,
}

impl Tally {
    pub(crate) fn new(kernel: &Kernel, coverage: bool) -> Self {
        let sites = kernel.sites.iter().take_while(|_| coverage);
        Self { reached: sites.map(|_| AtomicBool::new(false)).collect() }
    }

    #[inline(always)]
    pub(crate) fn reach(&self, code: &Code, pc: Pc) {
        if !self.reached.is_empty()
            && let Some(reached) = self.reached.get(code.site(pc).0 as usize)
            && !reached.load(Relaxed)
        {
            reached.store(true, Relaxed);
        }
    }

    pub(crate) fn has_reached(&self, site: SiteId) -> bool {
        self.reached.get(site.0 as usize).is_some_and(|reached| reached.load(Relaxed))
    }
}
