//! Source locations. Code from a header of the toolkit counts as the user's line that led to it.

use warpsafe_core::ir::{Site, SiteId};

use super::Lowering;
use crate::syntax::{Body, Instruction};

impl Lowering<'_> {
    pub(super) fn intern(
        &mut self,
        file: &str,
        line: u32,
        column: u32,
        caller: Option<SiteId>,
    ) -> SiteId {
        let site =
            Site { file: file.to_owned().into(), line: line.max(1), column: column.max(1), caller };
        *self.sites.entry(site).or_insert_with_key(|site| {
            self.code.kernel.sites.push(site.clone());
            SiteId(self.code.kernel.sites.len() as u32 - 1)
        })
    }

    /// A line of the PTX itself.
    pub(super) fn ptx_site(&mut self, line: u32) -> SiteId {
        self.intern(
            &self.module.file,
            line,
            1,
            self.frames.last().and_then(|frame| frame.call_site),
        )
    }

    /// For each location of a body, its innermost place in the user's code, if it has one.
    pub(super) fn user_sites(
        &mut self,
        body: &Body<'_>,
        call: Option<SiteId>,
    ) -> Vec<Option<SiteId>> {
        let mut sites = Vec::new();
        // `-G` does not say where code was inlined, so in a function of the user's, the last of
        // the user's lines stands for the call.
        let (mut last, mut is_users) = (call, None);
        for location in &body.locations {
            let ([file, line, column], syntax) = (location.place, &self.module.syntax);
            let caller = location.inlined_at.map_or(call, |at| sites[at]);
            let path = syntax.files.get(&file).filter(|_| !syntax.toolkit_files.contains(&file));
            let site = match path {
                Some(path) => Some(self.intern(path, line, column, caller)),
                None if location.inlined_at.is_none() => last,
                None => caller,
            };
            if *is_users.get_or_insert(path.is_some()) && path.is_some() {
                last = site;
            }
            sites.push(site);
        }
        sites
    }

    pub(super) fn site_of(&mut self, instruction: &Instruction<'_>) -> SiteId {
        let frame = self.frame();
        let Some(location) = instruction.location else {
            // A function of the toolkit's library has no lines, even where the user's code has.
            let called_from_source =
                frame.call_site.filter(|_| !self.module.syntax.files.is_empty());
            return called_from_source.unwrap_or_else(|| self.ptx_site(instruction.line));
        };
        let [file, line, column] = frame.body.locations[location].place;
        match (frame.sites[location], self.module.syntax.files.get(&file)) {
            (Some(site), _) => site,
            (None, Some(path)) => self.intern(path, line, column, None),
            (None, None) => self.ptx_site(instruction.line),
        }
    }
}
