//! How a block's threads divide a tile of consecutive elements.

use warpsafe::{Launch, Result, backend::Capabilities, prelude::*};

use crate::{
    size_of,
    tuning::{
        COPIED_PIECE, JOINED_TILES, LONGEST_PARTIAL_ROUND, MOST_COPIED_BYTES, PARTIAL_ROWS,
        SEARCHING_TILES, SHARES_PER_CORE,
    },
    warp,
};

/// Each warp has a consecutive part of the tile, which it goes through row by row. A row gives
/// each lane a run of neighbouring elements, so a warp's accesses are wide and coalesced.
#[derive(Clone, Copy, Debug, Element)]
pub(crate) struct Tiling {
    /// The block's size: one, or whole warps.
    pub(crate) threads: usize,
    /// The turns of a loop that is not unrolled.
    pub(crate) rounds: usize,
    /// The rows of a round, which are loaded together.
    pub(crate) rows: usize,
    /// In a block of whole warps, a power of two.
    pub(crate) run: usize,
    /// For a thread that is alone, the parts of a whole tile whose rows it takes in turn, as if they
    /// were warps. It divides the rows and the rounds. Otherwise it is 1.
    pub(crate) streams: usize,
    /// For [`Launch::occupancy`].
    pub(crate) occupancy: u32,
    /// Whether a block writes where the blocks of earlier tiles read, so that looking back must order memory.
    pub(crate) in_place: bool,
    pub(crate) phase: Phase,
    /// The bytes of shared memory that a block may have.
    pub(crate) room: usize,
    /// How many elements ahead a block prefetches, or 0 if it does not.
    pub(crate) ahead: usize,
    /// The same where a thread waits for what it prefetches.
    pub(crate) idle_ahead: usize,
    /// The elements that one prefetch brings.
    pub(crate) line: usize,
}

/// What a launch does of a kernel whose tiles need the totals of earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Element)]
pub(crate) enum Phase {
    /// Everything, so blocks wait for each other.
    Whole,
    /// Where they must not, one launch only posts each tile's total...
    Posting,
    /// ...and a second finds all that it needs.
    Reading,
}

#[device_fn]
impl Tiling {
    /// The length of a table in shared memory: a power of two, and `most` if that fits `beside` the rest.
    pub(crate) fn table(self, most: usize, bytes_each: usize, beside: usize) -> usize {
        most.min(1 << ((self.room - beside) / bytes_each).ilog2())
    }

    /// The elements of one thread.
    pub(crate) fn items(self) -> usize {
        self.rounds * self.rows * self.run
    }

    /// The elements of a tile.
    pub(crate) fn size(self) -> usize {
        self.threads * self.items()
    }

    /// A tile that a block of whole warps reads at once, or a thread that is alone in a short loop.
    pub(crate) fn in_one_row(self) -> Tiling {
        Tiling {
            rounds: if self.threads == 1 { self.rounds } else { 1 },
            rows: 1,
            streams: 1,
            ..self
        }
    }

    /// Where a warp's part starts in the tile.
    pub(crate) fn warp_start(self, t: Thread, warp: usize) -> usize {
        warp * warp::lanes(t) * self.items()
    }

    /// Where a lane of this warp has its run in a row.
    pub(crate) fn run_start(self, t: Thread, round: usize, row: usize, lane: usize) -> usize {
        let (stream, row) = (row % self.streams, row / self.streams);
        let runs = (round * (self.rows / self.streams) + row) * warp::lanes(t) + lane;
        self.warp_start(t, t.warp_index())
            + stream * (self.items() / self.streams)
            + runs * self.run
    }

    /// The place of the element that has this number in this thread's round.
    pub(crate) fn place(self, t: Thread, round: usize, number: usize) -> usize {
        self.run_start(t, round, number / self.run, t.lane()) + number % self.run
    }

    /// Calls `visit` with each of this thread's elements of a round: its number in the round, and
    /// its place in the tile.
    pub(crate) fn each_of_round(
        self,
        t: Thread,
        round: usize,
        mut visit: impl FnMut(usize, usize),
    ) {
        #[unroll]
        for row in 0..self.rows {
            let start = self.run_start(t, round, row, t.lane());
            #[unroll]
            for k in 0..self.run {
                visit(row * self.run + k, start + k);
            }
        }
    }

    /// Like `each_of_round`, for all of this thread's elements.
    pub(crate) fn each(self, t: Thread, mut visit: impl FnMut(usize, usize)) {
        for round in 0..self.rounds {
            self.each_of_round(t, round, |i, place| visit(round * self.rows * self.run + i, place));
        }
    }

    /// Like `each_of_round`, for those that the tile has.
    pub(crate) fn present_of_round(
        self,
        t: Thread,
        tile: Tile,
        round: usize,
        mut visit: impl FnMut(usize, usize),
    ) {
        self.each_of_round(t, round, |i, place| {
            if tile.has(place) {
                visit(i, place);
            }
        });
    }

    /// Like `each`, for those that the tile has.
    pub(crate) fn each_present(self, t: Thread, tile: Tile, mut visit: impl FnMut(usize, usize)) {
        self.each_round(t, tile, |round| {
            self.present_of_round(t, tile, round, |i, place| {
                visit(round * self.rows * self.run + i, place)
            });
        });
    }

    /// For whole warps: prefetches a later tile, so that memory stays busy while blocks wait for
    /// each other.
    pub(crate) fn prefetch<T: Element>(
        self,
        t: Thread,
        tile: Tile,
        len: usize,
        item: impl Fn(usize) -> T,
    ) {
        let start = tile.start + self.ahead.next_multiple_of(self.size());
        if self.threads > 1 && self.ahead > 0 && start + self.size() <= len {
            #[unroll]
            for turn in 0..self.items().div_ceil(self.line) {
                let place = (turn * t.block_size() + t.index()) * self.line;
                if place < self.size() {
                    t.prefetch(|| item(start + place));
                }
            }
        }
    }

    /// The same for the warps after the first, which can wait for their prefetches while it looks back.
    pub(crate) fn prefetch_while_idle<T: Element>(
        self,
        t: Thread,
        tile: Tile,
        len: usize,
        item: impl Fn(usize) -> T,
    ) {
        let idle = self.threads - warp::lanes(t);
        if idle > 0 && self.idle_ahead > 0 {
            let start = tile.start + self.idle_ahead.next_multiple_of(self.size());
            if t.warp_index() > 0 && start + self.size() <= len {
                #[unroll]
                for turn in 0..self.size().div_ceil(idle * self.line) {
                    // With no branch between them, all are under way at once.
                    let place = (turn * idle + t.index() - warp::lanes(t)) * self.line;
                    t.prefetch(|| item(start + place.min(self.size() - 1)));
                }
            }
        }
    }

    /// For a thread that is alone: prefetches for a later round of the tile, since a core that is
    /// busy between its reads does not fetch far enough ahead by itself. It does in a tile with streams.
    pub(crate) fn prefetch_round<T: Element>(
        self,
        t: Thread,
        tile: Tile,
        round: usize,
        item: impl Fn(usize) -> T,
    ) {
        if self.threads == 1 && self.ahead > 0 {
            self.each_of_round(t, round, |i, place| {
                if i.is_multiple_of(self.line) {
                    t.prefetch(|| item(tile.start + (place + self.ahead).min(tile.len - 1)));
                }
            });
        }
    }

    /// This thread's elements of a round. Those past the end are unspecified.
    pub(crate) fn load<T: Element>(
        self,
        t: Thread,
        tile: Tile,
        round: usize,
        item: impl Fn(usize) -> T,
    ) -> Local<T> {
        let mut values = t.local(self.rows * self.run);
        self.each_of_round(t, round, |i, place| {
            // Outside the branch, it is a constant away from the last.
            let index = tile.start + place;
            if tile.has(place) {
                values[i] = item(index);
            }
        });
        values
    }

    /// Hands this thread's elements of a round to `put`, each with its index.
    pub(crate) fn store<T: Element>(
        self,
        t: Thread,
        tile: Tile,
        round: usize,
        values: &[T],
        mut put: impl FnMut(usize, T),
    ) {
        self.each_of_round(t, round, |i, place| {
            let index = tile.start + place;
            if tile.has(place) {
                put(index, values[i]);
            }
        });
    }

    /// Calls `work` with each round in which this warp has elements, and always with the first.
    pub(crate) fn each_round(self, t: Thread, tile: Tile, mut work: impl FnMut(usize)) {
        for round in 0..self.rounds {
            if round > 0 && !tile.has(self.run_start(t, round, 0, 0)) {
                break;
            }
            work(round);
        }
    }

    /// Like `each_round`, with the tile as that round should see it. To a thread that is alone it
    /// looks whole in all rounds but the last, so that even a short input is not tested element by
    /// element.
    pub(crate) fn each_round_seen(self, t: Thread, tile: Tile, mut work: impl FnMut(usize, Tile)) {
        let each = self.rows * self.run;
        self.each_round(t, tile, |round| {
            if t.block_size() == 1 && tile.has(round * each + (each - 1)) {
                work(round, Tile { len: self.size(), ..tile });
            } else {
                work(round, tile);
            }
        });
    }

    /// The tile of this number, which must not be empty.
    pub(crate) fn tile(self, number: usize, len: usize) -> Tile {
        let start = number * self.size();
        Tile { number, start, len: (len - start).min(self.size()) }
    }

    /// The tile, as a whole one if this warp's part of it is.
    pub(crate) fn as_warp_sees(self, t: Thread, tile: Tile) -> Tile {
        let whole = tile.has(self.warp_start(t, t.warp_index() + 1) - 1);
        Tile { len: if whole { self.size() } else { tile.len }, ..tile }
    }

    /// Traces `work` twice. For a whole tile the length is a constant, so every test against it
    /// folds away. The last tile gets shorter rounds, which keep its code small.
    pub(crate) fn specialized(self, tile: Tile, mut work: impl FnMut(Tiling, Tile)) {
        if tile.len == self.size() {
            work(self, Tile { len: self.size(), ..tile });
        } else {
            let rows = match self.items() <= LONGEST_PARTIAL_ROUND {
                true => self.rows,
                false => divisor(self.rows, if self.run == 1 { PARTIAL_ROWS } else { 2 }),
            };
            work(Tiling { rounds: self.rounds * self.rows / rows, rows, streams: 1, ..self }, tile);
        }
    }
}

/// For a thread that is alone: hands on so many elements, in pieces that a core moves as vectors. It may hand
/// one on twice.
#[device_fn]
pub(crate) fn copy_alone<T: Element>(
    t: Thread,
    len: usize,
    item: impl Fn(usize) -> T,
    mut put: impl FnMut(usize, T),
) {
    in_pieces((len, piece_of::<T>(COPIED_PIECE)), |first, len| {
        hand_on(t, (first, len), &item, &mut put)
    });
}

/// Covers `len` elements with pieces whose length is a constant. The last may overlap the one before.
#[device_fn]
pub(crate) fn in_pieces((len, each): (usize, usize), mut copy: impl FnMut(usize, usize)) {
    if len < each {
        #[unroll(1)]
        for first in 0..len {
            copy(first, 1);
        }
    } else {
        for piece in 0..len.div_ceil(each) {
            copy((piece * each).min(len - each), each);
        }
    }
}

/// Hands on each of so many elements once, in order, and loads at `most` so many at a time.
#[device_fn]
pub(crate) fn in_batches<T: Element>(
    t: Thread,
    (len, most): (usize, usize),
    item: impl Fn(usize) -> T,
    mut put: impl FnMut(usize, T),
) {
    let each = piece_of::<T>(most);
    let whole = len - len % each;
    for first in (0..whole).step_by(each) {
        hand_on(t, (first, each), &item, &mut put);
    }
    #[unroll(1)]
    for i in whole..len {
        put(i, item(i));
    }
}

/// The elements of a piece.
#[device_fn]
fn piece_of<T: Element>(most: usize) -> usize {
    (MOST_COPIED_BYTES / size_of::<T>().max(1)).clamp(1, most)
}

/// Hands on a piece, whose loads all come before its stores.
#[device_fn]
fn hand_on<T: Element>(
    t: Thread,
    (first, len): (usize, usize),
    item: impl Fn(usize) -> T,
    mut put: impl FnMut(usize, T),
) {
    let mut piece = t.local(len);
    #[unroll]
    for k in 0..len {
        piece[k] = item(first + k);
    }
    #[unroll]
    for k in 0..len {
        put(first + k, piece[k]);
    }
}

/// The greatest divisor of a number that is at most `most`.
#[device_fn]
fn divisor(number: usize, most: usize) -> usize {
    if most <= 1 || number.is_multiple_of(most) { most } else { divisor(number, most - 1) }
}

impl Tiling {
    /// The tiles that cover `len` elements.
    pub(crate) fn tiles(self, len: usize) -> usize {
        len.div_ceil(self.size())
    }

    /// For a kernel that keeps no tile: a longer one, if its thread is alone and there are many. Floats would round
    /// worse in that.
    pub(crate) fn joined<T: Element>(self, device: &Capabilities, len: usize) -> Tiling {
        let least = JOINED_TILES * SHARES_PER_CORE * device.processors as usize;
        let joins = self.threads == 1 && !T::LAYOUT.has_floats && self.tiles(len) >= least;
        Tiling { rounds: self.rounds * if joins { JOINED_TILES } else { 1 }, ..self }
    }

    /// Whether each block should search for [its tile's ends](Tile::ends), which spares a launch.
    pub(crate) fn searches_alone<B: Backend>(self, device: &Device<B>, len: usize) -> bool {
        self.threads == 1
            || self.tiles(len) <= SEARCHING_TILES * device.capabilities().processors as usize
    }

    /// The lanes of a block's first warp.
    pub(crate) fn lanes<B: Backend>(self, device: &Device<B>) -> usize {
        self.threads.min(device.capabilities().warp_size as usize)
    }

    /// The tiling of each launch that a kernel takes whose tiles need the totals of earlier ones.
    pub(crate) fn phases(
        self,
        device: &Capabilities,
        len: usize,
    ) -> impl Iterator<Item = Tiling> + use<> {
        let is_split = device.starves_blocks && len > self.size();
        let phases: &[_] =
            if is_split { &[Phase::Posting, Phase::Reading] } else { &[Phase::Whole] };
        phases.iter().map(move |&phase| Tiling { phase, ..self })
    }

    /// Launches a library kernel with a block for each tile.
    pub(crate) fn launch<B: Backend>(
        self,
        kernel: Launch<'_>,
        device: &Device<B>,
        len: usize,
    ) -> Result<()> {
        self.launch_with(kernel, device, len, 0)
    }

    /// The same, with dynamic shared memory.
    pub(crate) fn launch_with<B: Backend>(
        self,
        kernel: Launch<'_>,
        device: &Device<B>,
        len: usize,
        shared_bytes: usize,
    ) -> Result<()> {
        let grid = Grid::new(self.tiles(len), self.threads).shared_bytes(shared_bytes);
        // SAFETY: a kernel of this crate has barriers only where its whole block goes.
        unsafe { kernel.of_library() }.occupancy(self.occupancy).launch(device, grid)
    }
}

/// The elements of one block.
#[derive(Clone, Copy, Element)]
pub(crate) struct Tile {
    pub(crate) number: usize,
    pub(crate) start: usize,
    pub(crate) len: usize,
}

#[device_fn]
impl Tile {
    /// Whether there is an element at this place.
    pub(crate) fn has(self, place: usize) -> bool {
        place < self.len
    }

    /// What a warp finds for the tile's first index, and for the one after its last. The whole block
    /// must call it, once.
    pub(crate) fn ends(self, t: Thread, find: impl Fn(usize) -> usize) -> [usize; 2] {
        let mut found = t.shared::<usize, 2>();
        #[unroll(1)]
        for end in (t.warp_index()..2).step_by(warp::count(t)) {
            let own = find(self.start + end * self.len);
            if t.lane() == 0 {
                found[end] = own;
            }
        }
        // Orders those before their reads.
        t.sync_block();
        [found[0], found[1]]
    }
}
