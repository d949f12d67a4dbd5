//! The lines of the user's source that a trace passes through.

use std::hash::{Hash, Hasher};

use super::Tracer;
use crate::ir::{Site, SiteId};

/// A table of at most this many sites is searched, which is quicker than hashing into it.
const FEW_SITES: usize = 16;

/// A file, a line and a column of the user's source.
#[derive(Clone, Copy, Debug, Eq)]
pub struct Loc(pub &'static str, pub u32, pub u32);

/// Stands for a line until the trace has been moved to one.
pub(super) const ENTRY: Loc = Loc("<kernel entry>", 1, 1);

impl PartialEq for Loc {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        (self.1, self.2) == (other.1, other.2)
            && (std::ptr::eq(self.0, other.0) || self.0 == other.0)
    }
}

/// The file is left out: it is long, and the numbers nearly always differ too.
impl Hash for Loc {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.1) << 32 | u64::from(self.2));
    }
}

/// A [`Site`] that is cheap to copy and to compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    pub(super) loc: Loc,
    pub(super) caller: Option<SiteId>,
}

impl Tracer {
    pub(crate) fn move_to(&mut self, loc: Loc) {
        if !self.pinned {
            self.loc = Some(loc);
        }
    }

    /// The current line, as reached through the open calls.
    pub(crate) fn site(&mut self) -> SiteId {
        let caller = self.calls.last().and_then(|call| call.1);
        self.intern(Origin { loc: self.loc.unwrap_or(ENTRY), caller })
    }

    pub(super) fn intern(&mut self, origin: Origin) -> SiteId {
        let sites = &mut self.code.sites;
        let new = SiteId(sites.len() as u32);
        let id = if sites.len() <= FEW_SITES {
            sites.iter().rposition(|&known| known == origin).map_or(new, |at| SiteId(at as u32))
        } else {
            if self.site_ids.is_empty() {
                self.site_ids.extend(sites.iter().copied().zip((0..).map(SiteId)));
            }
            *self.site_ids.entry(origin).or_insert(new)
        };
        if id == new {
            sites.push(origin);
        }
        id
    }

    /// The table of sites, as a kernel holds it.
    pub(super) fn sites(&self) -> Vec<Site> {
        let site = |&Origin { loc: Loc(file, line, column), caller }| Site {
            file: file.into(),
            line,
            column,
            caller,
        };
        self.code.sites.iter().map(site).collect()
    }
}
