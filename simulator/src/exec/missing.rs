//! The fences and waits of asynchronous operations, in the words of a finding.

use warpsafe_core::{Finding, ir::Proxy};

use crate::{
    code::{Point, Unit},
    race::Lack,
};

/// What an asynchronous operation lacks. A finding says so in a note, by which a fix is chosen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Missing {
    Order(Lack),
    CopyWait,
    PhaseWait,
    BulkWait,
    ProductWait,
}

impl Missing {
    pub(crate) fn of(finding: &Finding) -> Option<Self> {
        let fences = [Proxy::Shared, Proxy::Global, Proxy::TensorMap, Proxy::ReleasedMap]
            .map(|it| Self::Order(Lack::Fence(it)));
        let mut all = fences.into_iter().chain([
            Self::Order(Lack::Scope),
            Self::CopyWait,
            Self::PhaseWait,
            Self::BulkWait,
            Self::ProductWait,
        ]);
        all.find(|it| finding.notes.iter().any(|note| note == it.note()))
    }

    /// The wait that ends an access.
    pub(super) fn after(point: &Point) -> Option<Self> {
        match point.unit {
            Unit::Attached => Some(Self::PhaseWait),
            Unit::Grouped => Some(Self::BulkWait),
            Unit::Product => Some(Self::ProductWait),
            _ => point.asynchronous.then_some(Self::CopyWait),
        }
    }

    pub(super) fn note(self) -> &'static str {
        match self {
            Self::Order(Lack::Fence(Proxy::Shared)) => {
                "bulk copies and `wgmma` see a thread's writes of shared memory only through a proxy fence"
            }
            Self::Order(Lack::Fence(Proxy::Global)) => {
                "bulk copies see a thread's writes of global memory only through a proxy fence"
            }
            Self::Order(Lack::Fence(Proxy::TensorMap)) => {
                "a tensor map that the launch has written is read only through a proxy fence"
            }
            Self::Order(Lack::Fence(Proxy::ReleasedMap)) => {
                "a tensor map that the launch has written needs a releasing fence before its acquiring one"
            }
            Self::Order(Lack::Scope) => {
                "an `mbarrier` of the block's scope, or a restricted fence, does not pass this write to another block"
            }
            Self::CopyWait => {
                "a `cp.async` may touch its bytes at any time until its thread waits for its group"
            }
            Self::PhaseWait => {
                "the copy may touch its bytes at any time until the phase of its `mbarrier` completes"
            }
            Self::BulkWait => {
                "a bulk copy may touch its bytes at any time until its thread waits for its group"
            }
            Self::ProductWait => {
                "a `wgmma` reads its operands and writes its result until the wait for its group"
            }
        }
    }

    pub(super) fn advice(self) -> &'static str {
        match self {
            Self::Order(Lack::Fence(Proxy::TensorMap)) => {
                "put a `fence.proxy.tensormap::generic.acquire` between the write and the copy"
            }
            Self::Order(Lack::Fence(Proxy::ReleasedMap)) => {
                "put a `fence.proxy.tensormap::generic.release` after the write"
            }
            Self::Order(Lack::Scope) => {
                "give the arrival `.release.cluster` and the wait `.acquire.cluster`, or use `cluster.sync()`"
            }
            Self::Order(Lack::Fence(_)) => {
                "put a `fence.proxy.async` after the write, and before the barrier that follows it"
            }
            Self::CopyWait => {
                "the copy's thread has to wait for its group before a later access, and another\n\
                 thread's access needs a `__syncthreads()` between it and the copy or the wait"
            }
            Self::PhaseWait => {
                "wait for that phase before the later access, and let it expect all the bytes of its copies"
            }
            Self::BulkWait => {
                "the copy's thread needs a `cp.async.bulk.commit_group` and a `cp.async.bulk.wait_group`\n\
                 first, and another thread needs a barrier after those"
            }
            Self::ProductWait => {
                "the warpgroup needs a `wgmma.commit_group` and a `wgmma.wait_group` first,\n\
                 and another thread needs a barrier after those"
            }
        }
    }
}

/// What stands before the thread of an access in a label.
pub(super) fn maker(point: &Point) -> &'static str {
    match Missing::after(point) {
        Some(Missing::ProductWait) => "a `wgmma` of ",
        Some(_) => "a copy of ",
        None => "",
    }
}
