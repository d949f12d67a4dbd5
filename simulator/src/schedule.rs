//! The choices that a GPU leaves open: which block, warp and lane goes next.

/// Schedule 0 ascends, schedule 1 descends, and the others are random.
#[derive(Clone, Copy)]
pub(crate) struct Schedule {
    pub(crate) number: u32,
    /// Whether atomic loads give old values, and lanes that have diverged stay apart, where they may.
    pub(crate) weak: bool,
    seed: u64,
    random: u64,
    blocks: u64,
    /// Blocks start in the order `first + n * stride`, modulo their number.
    first: u64,
    stride: u64,
}

fn coprime(a: u64, b: u64) -> bool {
    if b == 0 { a == 1 } else { coprime(b, a % b) }
}

impl Schedule {
    pub(crate) fn new(number: u32, weak: bool, seed: u64, blocks: u32) -> Self {
        let blocks = u64::from(blocks.max(1));
        let mut schedule = Self { number, weak, seed, random: seed, blocks, first: 0, stride: 1 };
        schedule.seed = schedule.next() ^ u64::from(number) << 32;
        schedule.random = schedule.seed;
        if number == 1 {
            (schedule.first, schedule.stride) = (blocks - 1, blocks - 1);
        } else if number > 1 {
            (schedule.first, schedule.stride) =
                (schedule.next() % blocks, schedule.next() % blocks);
            while !coprime(schedule.stride, blocks) {
                schedule.stride += 1;
            }
        }
        schedule
    }

    /// SplitMix64, written out so that a seed means the same in every version.
    fn next(&mut self) -> u64 {
        self.random = self.random.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.random ^ self.random >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// Makes the coming choices depend on `block` alone, not on what this host thread ran before.
    pub(crate) fn isolate(&mut self, block: u32) {
        self.random = self.seed ^ u64::from(block);
    }

    /// The block that is the `n`th to start.
    pub(crate) fn block(&self, n: u32) -> u32 {
        ((self.first + u64::from(n) * self.stride) % self.blocks) as u32
    }

    /// A number whose xor with 0, 1, … 31 gives the order of lanes or of warps.
    pub(crate) fn order(&mut self) -> usize {
        match self.number {
            0 => 0,
            1 => 31,
            _ => self.next() as usize % 32,
        }
    }

    pub(crate) fn descends(&self) -> bool {
        self.number == 1
    }

    /// By how many writes a load lags: by the `most` that it may, or in a random schedule by any.
    pub(crate) fn lag(&mut self, most: usize) -> usize {
        if self.number > 1 { self.next() as usize % (most + 1) } else { most }
    }

    /// True half of the time in a random schedule, and never in the others.
    pub(crate) fn toss(&mut self) -> bool {
        self.number > 1 && self.next() & 1 == 1
    }
}
