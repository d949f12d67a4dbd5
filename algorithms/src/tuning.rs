//! Every number that only speed depends on.

/// A tiling in bytes, which serves elements of any size.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub(crate) threads: usize,
    /// The bytes of one thread.
    pub(crate) thread: usize,
    /// Those of one of its rounds.
    pub(crate) round: usize,
    /// Those of one of its runs, or 0 for one element.
    pub(crate) run: usize,
    /// The blocks to keep on a multiprocessor, or 0 for any number.
    pub(crate) blocks: u32,
}

/// An algorithm's budgets.
#[derive(Clone, Copy)]
pub(crate) struct Tuning {
    pub(crate) wide: Budget,
    /// A smaller wide tile, for an input that would leave most of a GPU idle. It is taken up to
    /// this many of it for each multiprocessor, and always if one is enough.
    pub(crate) brief: Option<(Budget, usize)>,
    pub(crate) deep: Budget,
    /// Whether the tile lies in shared memory.
    pub(crate) staged: bool,
    /// The bytes that it then takes there beside its elements, for each thread (in warps of 32) and
    /// for each element.
    pub(crate) beside: [usize; 2],
    /// Whether narrow elements fill a run. If not, each counts as four bytes.
    pub(crate) packed: bool,
    /// Whether a thread has an odd number of rows, so that its neighbours' start in other banks.
    pub(crate) odd: bool,
    /// How far ahead a block prefetches the input, in bytes for each multiprocessor.
    pub(crate) ahead: usize,
    /// The most streams of a deep tile.
    pub(crate) streams: usize,
}

const KIB: usize = 1024;
const ALONE: Budget = Budget { threads: 1, thread: 0, round: 0, run: 0, blocks: 0 };
const PLAIN: Tuning = Tuning {
    wide: ALONE,
    brief: None,
    deep: ALONE,
    staged: false,
    beside: [0; 2],
    packed: false,
    odd: false,
    ahead: 0,
    streams: 1,
};

// All kernels.

/// Where shared memory is short, a block loses threads only when each is down to this many elements.
pub(crate) const FEWEST_STAGED: usize = 8;
/// The shared memory that a GPU sets aside for each block.
pub(crate) const RESERVED_SHARED: usize = KIB;

/// A core reads memory faster in several places at once. It also waits for each addition to a
/// counter before the next, so it gives this many neighbouring elements counters of their own.
pub(crate) const STREAMS: usize = 4;
/// The bytes from one prefetch to the next.
pub(crate) const LINE: usize = 128;
/// The same where a prefetch is a load, which brings less.
pub(crate) const LOADED_LINE: usize = 64;
/// The same for a thread that is alone, and the bytes by which it prefetches ahead of its reads.
pub(crate) const CORE_LINE: usize = 64;
pub(crate) const CORE_AHEAD: usize = 4 * KIB;
/// A thread with more elements than this goes through a partial tile in rounds of up to so many rows.
/// More take longer to compile, and with fewer the last block waits for memory too often.
pub(crate) const LONGEST_PARTIAL_ROUND: usize = 16;
pub(crate) const PARTIAL_ROWS: usize = 6;
/// The elements that a thread that is alone copies at a time, which lets them go as vectors.
pub(crate) const COPIED_PIECE: usize = 16;
/// Of large elements it takes fewer, since compilers take very long over so many registers.
pub(crate) const MOST_COPIED_BYTES: usize = 256;
/// Up to so many tiles for each multiprocessor, a block searches for its own ends, which spares a launch.
pub(crate) const SEARCHING_TILES: usize = 4;
/// A core starts slowly in each tile, and may wait for the one before. So it takes so many as one, if each core still
/// gets so many shares.
pub(crate) const JOINED_TILES: usize = 4;
pub(crate) const SHARES_PER_CORE: usize = 16;
/// From so many elements on, a core looks at what their closures compute.
pub(crate) const WORTH_WEIGHING: usize = 1 << 13;
/// The threads of a block in the kernels that have no tile.
pub(crate) const PLAIN_THREADS: usize = 256;

pub(crate) const TRANSFER: Tuning = Tuning {
    wide: Budget { threads: 256, thread: 32, round: 32, run: 16, blocks: 0 },
    brief: Some((Budget { threads: 256, thread: 4, round: 4, run: 4, blocks: 0 }, 8)),
    // A CPU runs adjacent threads as the lanes of vectors, whatever their closures compute.
    deep: Budget { threads: 1024, ..ALONE },
    packed: true,
    ..PLAIN
};
/// For elements that lie apart. A run of one keeps a warp's accesses as near to each other as they can be, and
/// each waits so long that a thread for each element pays for longer.
pub(crate) const SCATTERED_TRANSFER: Tuning = Tuning {
    wide: Budget { run: 0, ..TRANSFER.wide },
    brief: Some((Budget { threads: 256, thread: 4, round: 4, run: 0, blocks: 0 }, 64)),
    ..TRANSFER
};
/// One core scatters among so many bytes. Several would keep taking the same lines from each other's caches.
pub(crate) const SCATTERED_ALONE: usize = 1024 * KIB;
/// Its tile holds them all, though a byte counts as two.
pub(crate) const SCATTER_ALONE: Tuning =
    Tuning { deep: Budget { thread: 2 * SCATTERED_ALONE, round: 32, ..ALONE }, ..TRANSFER };
/// The mirror image of a run is not aligned, so a GPU gains nothing from one.
pub(crate) const REVERSE: Tuning = Tuning {
    wide: Budget { threads: 256, thread: 8, round: 8, run: 0, blocks: 0 },
    ..NARROW_TRANSFER
};
/// One block checks and writes a scatter if it has a thread for each element.
pub(crate) const CHECKED_IN_BLOCK: Tuning =
    Tuning { wide: Budget { threads: 1024, ..ALONE }, ..PLAIN };
/// The indices that a thread checks of a longer one.
pub(crate) const CHECKED_BY_THREAD: usize = 16;
/// For elements of under four bytes that stay so narrow, of which a group of lanes takes too few at a time. It
/// would spill those of several 64-bit integers.
pub(crate) const NARROW_TRANSFER: Tuning =
    Tuning { deep: Budget { thread: 32 * KIB, round: 64, run: 64, ..ALONE }, ..TRANSFER };
pub(crate) const REDUCE: Tuning = Tuning {
    wide: Budget { threads: 512, thread: 128, round: 128, run: 16, blocks: 0 },
    brief: Some((Budget { threads: 512, thread: 32, round: 32, run: 16, blocks: 0 }, 4)),
    // A round is about as many vectors as a core has registers, and each of its runs is of another stream.
    deep: Budget { thread: 128 * KIB, round: 256, run: 64, ..ALONE },
    packed: true,
    ..PLAIN
};
/// Each element of under four bytes takes a register, so a round is short, and a compiler would take so many registers
/// that few warps are resident.
pub(crate) const NARROW_REDUCE: Tuning = Tuning {
    wide: Budget { threads: 256, thread: 256, round: 64, blocks: 4, ..REDUCE.wide },
    // A byte counts as two.
    deep: Budget { thread: 256 * KIB, round: 512, ..REDUCE.deep },
    ..REDUCE
};
/// For closures of so many instructions, which a CPU runs sooner in the lanes of vectors than it would read
/// their input. It counts every element as four bytes.
pub(crate) const HEAVY_REDUCE: Tuning =
    Tuning { deep: Budget { threads: 32, thread: KIB, round: 4, ..ALONE }, ..REDUCE };
pub(crate) const HEAVY_INSTRUCTIONS: usize = 24;
/// The elements of a short range that a thread that is alone combines as a tree. A tree of tuples gets no vectors, and
/// would spill.
pub(crate) const COMBINED_TOGETHER: usize = 16;
pub(crate) const TUPLES_TOGETHER: usize = 4;
/// The fewest neighbours that a lane combines by itself, where operands must stay in order.
pub(crate) const LEAST_ORDERED_RUN: usize = 4;
/// The threads of the block that finds an extreme's place, and the elements that each loads together.
pub(crate) const LOCATING_THREADS: usize = 1024;
pub(crate) const LOCATING_BATCH: usize = 8;
/// A thread that is alone first finds the piece of so many bytes that has it.
pub(crate) const LOCATING_PIECE: usize = 128;
/// A core tests a round's elements together, so it is short.
pub(crate) const FIND: Tuning = Tuning {
    wide: Budget { threads: 256, thread: 128, round: 128, run: 16, blocks: 3 },
    brief: Some((Budget { threads: 256, thread: 16, round: 16, run: 16, blocks: 0 }, 3)),
    deep: Budget { thread: 128 * KIB, round: 128, run: 128, ..ALONE },
    packed: true,
    ..PLAIN
};
/// The blocks for each multiprocessor that take turns at its long wide tiles. More would only read further past a match.
pub(crate) const FINDING_BLOCKS: usize = 2;

// The kernels that look back.

/// More tiles than this keep a GPU's memory busy, so that looks at their status cost time.
pub(crate) const MANY_TILES: usize = 1024;
/// The nanoseconds between looks at a tile that has not posted, among many tiles and among few.
pub(crate) const LONG_PAUSE: u32 = 500;
pub(crate) const SHORT_PAUSE: u32 = 50;
/// Those before the first look at a group of many tiles, since each look slows their postings down.
pub(crate) const GROUP_PAUSE: u32 = 1200;
/// The bytes that a lane takes from others at once, where it combines them from the left.
pub(crate) const FOLD_BYTES: usize = 32;

pub(crate) const SCAN: Tuning = Tuning {
    wide: Budget { threads: 256, thread: 128, round: 128, run: 16, blocks: 4 },
    brief: Some((Budget { threads: 512, thread: 64, round: 64, run: 16, blocks: 0 }, 2)),
    deep: Budget { thread: 64 * KIB, round: 64, run: 16, ..ALONE },
    ahead: 32 * KIB,
    ..PLAIN
};
/// Where threads wait for their prefetches, a longer tile hides more of that.
pub(crate) const AWAITING_SCAN: Tuning =
    Tuning { wide: Budget { thread: 160, round: 160, ..SCAN.wide }, ..SCAN };
/// For floats in eight bytes or more. Fewer threads leave each enough registers to spill nothing.
pub(crate) const WIDE_FLOAT_SCAN: Tuning =
    Tuning { wide: Budget { threads: 448, blocks: 2, ..SCAN.wide }, ..SCAN };
/// For values with marks where the scan starts again. Only the values are stored, so a run can be longer.
pub(crate) const MARKED_SCAN: Tuning = Tuning {
    wide: Budget { run: 32, ..SCAN.wide },
    deep: Budget { thread: 32 * KIB, round: 32, run: 32, ..ALONE },
    ..SCAN
};
/// For such values of one byte, of eight, and of more.
pub(crate) const NARROW_MARKED_SCAN: Tuning =
    Tuning { wide: Budget { run: 64, ..SCAN.wide }, ..MARKED_SCAN };
pub(crate) const WIDE_MARKED_SCAN: Tuning =
    Tuning { wide: Budget { thread: 192, round: 192, run: 64, ..SCAN.wide }, ..MARKED_SCAN };
pub(crate) const LARGE_MARKED_SCAN: Tuning =
    Tuning { wide: Budget { threads: 512, run: 64, blocks: 2, ..SCAN.wide }, ..MARKED_SCAN };
/// A thread that is alone loads so many values of a segment at a time. With keys it has too few registers.
pub(crate) const SCANNED_TOGETHER: usize = 4;
/// Here an element is a key with its value. A long run spares shuffles.
pub(crate) const RUNS: Tuning = Tuning {
    wide: Budget { threads: 384, thread: 192, round: 64, run: 64, blocks: 3 },
    brief: Some((Budget { threads: 256, thread: 64, round: 64, run: 64, blocks: 0 }, 4)),
    deep: Budget { thread: 64 * KIB, round: 128, run: 128, ..ALONE },
    staged: true,
    ahead: 16 * KIB,
    ..PLAIN
};
/// Runs are not counted first if a total for each key takes no more than this.
pub(crate) const MOST_UNCOUNTED_BYTES: usize = 1 << 20;
/// A run is one element, so that a ballot ranks a row.
pub(crate) const SELECT: Tuning = Tuning {
    wide: Budget { threads: 512, thread: 128, round: 128, run: 0, blocks: 3 },
    brief: Some((Budget { threads: 512, thread: 32, round: 32, run: 0, blocks: 0 }, 4)),
    deep: Budget { thread: 64 * KIB, round: 32, ..ALONE },
    staged: true,
    ahead: 32 * KIB,
    ..PLAIN
};
/// For elements of eight bytes or more, and for three parts, which need more registers.
pub(crate) const WIDE_SELECT: Tuning =
    Tuning { wide: Budget { threads: 256, thread: 192, round: 96, run: 0, blocks: 4 }, ..SELECT };
/// The kept elements that a lane writes in one turn of a loop.
pub(crate) const SELECT_WRITES: usize = 4;

/// A tile of `reproducible()` is a node of its tree: that of so many groups, or for an element of more
/// than `LARGEST_IN_TREE_TILE` bytes, of a sixteenth as many.
pub(crate) const TREE_GROUPS: usize = 256;
pub(crate) const LARGEST_IN_TREE_TILE: usize = 64;
/// How many of its blocks to keep on a multiprocessor, if an element fits a register.
pub(crate) const NARROW_TREE_BLOCKS: u32 = 6;
/// The groups of a thread, where a reduction's elements are narrower than that.
pub(crate) const NARROW_TREE_ROUNDS: usize = 4;
/// Its results go through shared memory if they are this small, so that a warp writes them side by side.
pub(crate) const LARGEST_TRANSPOSED: usize = 16;
/// A group that fits one store needs no such help.
pub(crate) const VECTOR_BYTES: usize = 16;

/// The elements from which `top_k` guesses the least that it will need, and the fewest that are worth a guess.
pub(crate) const SAMPLES: usize = 1024;
pub(crate) const WORTH_A_SAMPLE: usize = 2 * SAMPLES;
/// On a GPU each of those is the first of up to so many draws, so that about this many are wanted ones.
pub(crate) const MOST_DRAWS: usize = 512;
pub(crate) const WANTED_IN_SAMPLE: usize = 16;
/// Beyond a few, it takes no more than one draw for so many elements, since each reads a place of its own.
pub(crate) const FEW_DRAWS: usize = 32;
pub(crate) const INPUT_PER_DRAW: usize = 64;
/// The draws that a thread loads together.
pub(crate) const DRAWS_TOGETHER: usize = 5;
/// A view of ranges notes which range has every so manyth element.
pub(crate) const RANGE_HINTS: usize = 64;

// Histograms.

pub(crate) const HISTOGRAM: Tuning = Tuning {
    wide: Budget { threads: 512, thread: 256, round: 64, run: 16, blocks: 3 },
    brief: Some((Budget { threads: 512, thread: 64, round: 64, run: 16, blocks: 0 }, 8)),
    deep: Budget { thread: 256 * KIB, round: 32, run: 32, ..ALONE },
    ..PLAIN
};
/// For more than [`FEW_BINS`], and for long inputs: a block ends by adding up all its counters.
pub(crate) const LONG_HISTOGRAM: Tuning =
    Tuning { wide: Budget { thread: 1024, ..HISTOGRAM.wide }, ..HISTOGRAM };
pub(crate) const FEW_BINS: usize = 512;
/// For few bins, up to one of these tiles for each multiprocessor.
pub(crate) const SHORT_HISTOGRAM: Tuning = Tuning {
    brief: Some((Budget { threads: 512, thread: 16, round: 16, run: 16, blocks: 0 }, 1)),
    ..HISTOGRAM
};
/// Below it, the last wave of long tiles leaves too much of the device idle. Bytes, and a sort's
/// keys, have more counters to add up for what they read, and take them from [`WORTH_A_WAIT`] on.
pub(crate) const LEAST_LONG_HISTOGRAM: usize = 1 << 27;
/// The counters in a block's shared memory. If there are more bins, it counts in global memory. If
/// there are fewer, lanes spread over copies of them, to meet less often in a bank.
pub(crate) const COUNTERS: usize = 8192;

/// The steps of a search among edges that lie in shared memory. Each is another kernel to compile.
pub(crate) const EDGE_STEPS: [u32; 2] = [5, 10];
/// Where launches are queued, up to so many bytes are searched for too, and not counted by value.
pub(crate) const MOST_SEARCHED_BYTES: usize = 1 << 19;
const _: () = assert!(1 << EDGE_STEPS[1] <= COUNTERS, "a block counts their bins on its own");

// The radix sort.

/// The counters of a block that counts the digits of a long input: 16 copies of four. With fewer, lanes wait for each
/// other's banks longer than for memory.
pub(crate) const DIGIT_COUNTERS: usize = 16384;
/// Keys of over four bytes take twice as many, which leaves room for one block.
pub(crate) const WIDE_KEY_HISTOGRAM: Tuning =
    Tuning { wide: Budget { threads: 1024, blocks: 1, ..LONG_HISTOGRAM.wide }, ..HISTOGRAM };
/// A run is one element, which keeps ranking stable. A tile of a power of two would send the
/// digits of sorted keys all to one bank.
pub(crate) const SORT_PASS: Tuning = Tuning {
    wide: Budget { threads: 512, thread: 124, round: 124, run: 0, blocks: 2 },
    brief: Some((Budget { threads: 512, thread: 32, round: 32, run: 0, blocks: 0 }, 4)),
    deep: Budget { thread: 192 * KIB, round: 64, ..ALONE },
    staged: true,
    // Each warp counts every digit value, and the block keeps where each goes.
    beside: [44, 0],
    ahead: 16 * KIB,
    streams: STREAMS,
    ..PLAIN
};
/// For up to so many keys, where the last wave of long tiles would leave most of a GPU idle.
pub(crate) const SORT_FEW_PASS: Tuning =
    Tuning { wide: Budget { thread: 60, round: 60, blocks: 3, ..SORT_PASS.wide }, ..SORT_PASS };
pub(crate) const FEW_KEYS: usize = 1 << 23;
/// For one block that takes all passes. Here an element is a key with its value, of at least eight bytes.
pub(crate) const SORT_IN_BLOCK: Tuning = Tuning {
    wide: Budget { threads: 512, thread: 128, round: 128, run: 0, blocks: 0 },
    brief: None,
    ..SORT_PASS
};
/// For keys of eight bytes. With fewer threads and more for each, skewed keys take an eighth longer.
pub(crate) const SORT_WIDE_PASS: Tuning = Tuning {
    wide: Budget { threads: 384, thread: 192, round: 192, run: 0, blocks: 2 },
    ahead: 0,
    ..SORT_PASS
};
/// The same with less than [`AMPLE_SHARED`], of which the counters of so many warps would take too much.
pub(crate) const SORT_CRAMPED_WIDE_PASS: Tuning = Tuning {
    wide: Budget { threads: 256, thread: 344, round: 344, ..SORT_WIDE_PASS.wide },
    ..SORT_WIDE_PASS
};
/// Here an element is the larger of a key and a value. Each also takes two bytes of shared memory.
/// One block of twice the threads is 6% faster on an H100, and 7% slower on an H200.
pub(crate) const SORT_PAIRS_PASS: Tuning = Tuning {
    wide: Budget { threads: 256, thread: 220, round: 220, run: 0, blocks: 2 },
    deep: Budget { thread: 128 * KIB, round: 64, ..ALONE },
    beside: [44, 2],
    ahead: 0,
    ..SORT_PASS
};
/// For fewer than [`WORTH_A_WAIT`] pairs, where the last wave of tiles shows, and for as few of eight bytes.
pub(crate) const SORT_FEW_PAIRS_PASS: Tuning = Tuning {
    wide: Budget { threads: 512, thread: 60, round: 60, run: 0, blocks: 2 },
    ..SORT_PAIRS_PASS
};
pub(crate) const SORT_FEW_WIDE_PAIRS_PASS: Tuning = Tuning {
    wide: Budget { thread: 120, round: 120, blocks: 1, ..SORT_FEW_PAIRS_PASS.wide },
    ..SORT_PAIRS_PASS
};
/// With less shared memory, those tiles would leave a multiprocessor too few warps.
pub(crate) const AMPLE_SHARED: u32 = 128 << 10;
/// From this many keys on, waiting for their counts costs little beside the sort.
pub(crate) const WORTH_A_WAIT: usize = 1 << 25;
/// Keys of more than [`MOST_UNGUESSED_DIGITS`] can be spared more passes.
pub(crate) const LONG_KEYS_WORTH_A_WAIT: usize = 1 << 22;
/// Where launches are not queued, so does looking whether this many are in order.
pub(crate) const WORTH_A_LOOK: usize = 1 << 9;
/// The host first looks at so many by itself.
pub(crate) const GLANCE: usize = 8;
/// One block of a GPU takes up to so many passes sooner than it merges.
pub(crate) const PASSES_BEFORE_MERGING: usize = 4;
/// For each pass that they would take, a thread that is alone merges this many keys sooner. Of
/// more than eight passes it seldom takes all.
pub(crate) const MERGED_PER_PASS: usize = 64;
pub(crate) const MOST_LIKELY_PASSES: usize = 8;
/// It takes all passes over so many tiles sooner than several cores would, which stage each tile and look back.
pub(crate) const TILES_SORTED_ALONE: usize = 2;
/// So many passes over keys of two words take a core as long as their merge sort.
pub(crate) const fn passes_like_a_merge(len: usize) -> usize {
    len.ilog2() as usize / 2 + 1
}
/// Of longer keys a core sorts only the first digits, if that spares so many passes.
pub(crate) const MOST_UNGUESSED_DIGITS: usize = 4;
pub(crate) const LEAST_SPARED_DIGITS: usize = 2;
/// It draws so many times the root of the keys, and takes digits until so few pairs of those are left tied.
/// About one key in five then has a tie, or fewer.
pub(crate) const TIE_DRAWS: usize = 3;
pub(crate) const TIES_IN_SAMPLE: usize = 1;
/// The keys that a core then sorts by insertion, and the moves for each after which it gives up.
pub(crate) const INSERTION_TILE: usize = 1 << 15;
pub(crate) const INSERTION_MOVES: usize = 4;
/// The threads, the most rows and the blocks to keep on a multiprocessor, where blocks finish whole runs in shared
/// memory. The shorter the tile, the more blocks hide each other's waits.
pub(crate) const LOCAL_SORTS: [[usize; 3]; 4] =
    [[256, 19, 3], [256, 19, 2], [512, 27, 2], [1024, 15, 1]];
/// One of those. Here an element is a key with its value.
pub(crate) fn local_sort(threads: usize, rows: usize, blocks: usize, bytes: usize) -> Tuning {
    let thread = rows * bytes.max(4);
    let wide = Budget { threads, thread, round: thread, run: 0, blocks: blocks as u32 };
    Tuning { wide, odd: true, ahead: 32 * KIB, ..PLAIN }
}
/// The shared memory that such a block takes beside its tile.
pub(crate) const BESIDE_LOCAL_TILE: usize = RESERVED_SHARED + KIB;
/// By so many standard deviations a run may be longer than it should, and still fit a tile.
pub(crate) const RUN_DEVIATIONS: usize = 4;
/// So many runs may stand out from the rest. One block sorts such a run by digits while the others finish theirs, if it
/// has no more than one in so many keys.
pub(crate) const LONE_RUNS: usize = 3;
pub(crate) const LONE_RUN_SHARE: usize = 2048;
/// A run is long if a tile has room for fewer than so many.
pub(crate) const FEW_RUNS: usize = 4;
/// A tile has this fraction of a bin for each element. Fewer bins leave room for more blocks, and take less to add up.
pub(crate) const BINS_PER_ELEMENT: (usize, usize) = (2, 3);
/// So many elements in a bin cost about as much as a pass. With more than the most in one thread's bins, a
/// block sorts by digits.
pub(crate) const IN_BIN_PER_PASS: usize = 8;
pub(crate) const MOST_IN_BIN: u32 = 256;
/// Each element is compared with so many without a branch, which few bins exceed.
pub(crate) const BIN_WINDOW: u32 = 4;
/// The rows that a warp loads together, where it sorts by digits.
pub(crate) const LOCAL_PASS_ROWS: usize = 4;
/// So many warps compare so many draws with all earlier ones, of which a thread loads so many together.
pub(crate) const COMPARING_WARPS: usize = 4;
pub(crate) const COMPARED_TOGETHER: usize = 8;
pub(crate) const COMPARED_ROWS: usize = 8;
/// Larger values move once, after their indices have been sorted.
pub(crate) const LARGEST_CARRIED_VALUE: usize = 16;
/// Atomics on one counter take turns. So a digit value with more than one in this many of a tile's
/// elements is ranked by ballots instead, or in streams by a thread that is alone.
pub(crate) const CROWDED_SHARE: usize = 6;
/// The rows between asking for a rank and using it, in which the answer comes.
pub(crate) const RANK_LAG: usize = 4;
/// The rows that one turn of a loop ranks by ballots, and writes. More take longer to compile.
pub(crate) const BALLOT_ROWS: usize = 8;
pub(crate) const WRITE_ROWS: usize = 4;
/// The tiles whose status a thread of a GPU reads at once, since each read takes long.
pub(crate) const DIGIT_WINDOW: usize = 4;
/// The nanoseconds between its looks at a tile that has not posted.
pub(crate) const DIGIT_PAUSE: u32 = 20;
/// Each digit value goes to a place that is in no cache, so it is fetched this many values before.
pub(crate) const DIGITS_AHEAD: usize = 2;

// Merging.

/// A round is the piece that a thread merges at a time.
pub(crate) const MERGE: Tuning = Tuning {
    wide: Budget { threads: 1024, thread: 68, round: 68, run: 0, blocks: 0 },
    brief: Some((Budget { threads: 256, thread: 36, round: 36, run: 0, blocks: 0 }, 2)),
    deep: Budget { thread: 32 * KIB, round: 32, ..ALONE },
    staged: true,
    odd: true,
    ahead: 32 * KIB,
    ..PLAIN
};
/// A merge sort halves deep tiles unless each core gets so many.
pub(crate) const TILES_PER_CORE: usize = 4;
/// For elements of one or two bytes, if each multiprocessor gets a tile. Longer pieces take fewer searches.
pub(crate) const NARROW_MERGE: Tuning =
    Tuning { wide: Budget { thread: 124, round: 124, ..MERGE.wide }, ..MERGE };
/// For elements of 17 to 24 bytes, of which a thread would have too few to pay for its search.
pub(crate) const LARGE_MERGE: Tuning =
    Tuning { wide: Budget { threads: 128, thread: 168, round: 168, ..MERGE.wide }, ..MERGE };
/// A thread that is alone starts by ranking pieces of at most eight, unless elements have more bytes than this.
pub(crate) const RANKED_PIECE: usize = 8;
pub(crate) const LARGEST_RANKED: usize = 32;
/// It takes so many elements at once if all come from one run. Where they do not, it takes so many steps before it looks
/// again, and so many times more after each miss.
pub(crate) const STRETCH: usize = 16;
pub(crate) const FIRST_PATIENCE: usize = 2 * STRETCH;
pub(crate) const PATIENCE_GROWTH: usize = 4;
/// One block sorts this many elements sooner than several launches do, even if it must be a large one.
pub(crate) const SORTED_IN_BLOCK: usize = 2304;
/// Up to so many segments for each multiprocessor get a block each, which spares a wait for the longest.
pub(crate) const SEGMENT_SORTING_BLOCKS: usize = 8;
/// Such a block has short pieces if they leave it room for four times the mean.
pub(crate) const FEW_SHORT_SEGMENTS: Tuning = Tuning {
    wide: Budget { threads: 256, thread: 12, round: 12, run: 0, blocks: 0 },
    ..LONG_SEGMENTS
};
/// For sorting segments that are far shorter than a tile.
pub(crate) const SHORT_SEGMENTS: Tuning = Tuning {
    wide: Budget { threads: 128, thread: 60, round: 60, run: 0, blocks: 0 },
    deep: Budget { thread: 16 * KIB, ..MERGE.deep },
    ..LONG_SEGMENTS
};
/// For those that take much of one.
pub(crate) const LONG_SEGMENTS: Tuning = Tuning { brief: None, ..MERGE };
pub(crate) const SETS: Tuning = Tuning {
    wide: Budget { threads: 256, thread: 124, round: 124, run: 0, blocks: 4 },
    brief: Some((Budget { threads: 256, thread: 28, round: 28, run: 0, blocks: 0 }, 4)),
    ..MERGE
};
/// For elements of up to four bytes, whose time goes into instructions and so gains from more blocks.
pub(crate) const NARROW_SETS: Tuning =
    Tuning { wide: Budget { thread: 92, round: 92, blocks: 5, ..SETS.wide }, ..SETS };
/// A search for the start of a run of equal keys first looks this far back.
pub(crate) const SHORT_RUN: usize = 3;
/// The most threads of a block that merges two runs, and how many of those to keep on a multiprocessor.
/// Elements of over four bytes need more registers, and those of over eight do best in blocks of half the size.
pub(crate) const MERGING_THREADS: usize = 256;
pub(crate) const MERGING_BLOCKS: u32 = 6;
pub(crate) const WIDE_MERGING_BLOCKS: u32 = 4;
/// Up to so many tiles, so many lanes search for each one's start. They take fewer steps, but read more.
pub(crate) const MOST_CUT_TOGETHER: usize = 8192;
pub(crate) const CUTTING_LANES: usize = 8;

// Reductions of segments. A run is one element, and a round has at most 32.

pub(crate) const SEGMENTS: Tuning = Tuning {
    wide: Budget { threads: 256, thread: 128, round: 128, run: 0, blocks: 5 },
    brief: Some((Budget { threads: 256, thread: 32, round: 32, run: 0, blocks: 0 }, 4)),
    deep: Budget { thread: 32 * KIB, round: 32, ..ALONE },
    staged: true,
    ..PLAIN
};

/// Up to so many segments get a warp each, in blocks of so many, unless one has more elements than the longest.
pub(crate) const MOST_FOR_WARPS: usize = 4096;
pub(crate) const SEGMENT_WARPS: usize = 8;
pub(crate) const LONGEST_FOR_WARP: usize = 1024;
/// The elements that a lane then loads together, and the segments whose offsets it does.
pub(crate) const SEGMENT_ROWS: usize = 8;
pub(crate) const OFFSETS_TOGETHER: usize = 4;

// Scatters.

/// A tile is long, since its block ends by emptying a table.
pub(crate) const SCATTER: Tuning = Tuning {
    wide: Budget { threads: 256, thread: 512, round: 32, run: 0, blocks: 4 },
    deep: Budget { thread: 256 * KIB, round: 16, ..ALONE },
    ..PLAIN
};
/// The values in that table.
pub(crate) const CELLS: usize = 4096;
/// If there are few places, a row of it has up to this many cells, over which the threads spread.
pub(crate) const MOST_COLUMNS: usize = 256;
/// A GPU that keeps subnormals adds zeros slowly. A look at the target, which lets a sum skip them, pays
/// from this many values on, and this many for each place.
pub(crate) const LEAST_TO_SKIP_ZEROS: usize = 1 << 16;
pub(crate) const DENSITY_TO_SKIP_ZEROS: usize = 4;
/// A core with a table of its own takes at least so many values, and does the work of this many that
/// use atomics.
pub(crate) const LEAST_FOR_TABLE: usize = 1 << 14;
pub(crate) const CORES_PER_TABLE: usize = 4;
/// It loads the places of so many values before it stores to any, and has registers for no more.
pub(crate) const PLACES_TOGETHER: usize = 8;
/// More cores than this sort values sooner than one takes them in turn, into so many cells for each at most.
pub(crate) const CORES_PER_SORT: u32 = 8;
pub(crate) const CELLS_PER_VALUE: usize = 4;
pub(crate) const BINNING: Tuning = Tuning {
    wide: Budget { threads: 512, thread: 64, round: 64, run: 0, blocks: 2 },
    deep: Budget { thread: 64 * KIB, round: 16, ..ALONE },
    ..PLAIN
};
/// The table in which a block collects a bin.
pub(crate) const BIN_BYTES: usize = 64 * KIB;
/// With fewer values for each place than this, emptying the tables costs more than they save.
pub(crate) const LEAST_DENSITY: usize = 8;
/// With fewer tiles, the second launch does.
pub(crate) const LEAST_TILES: usize = 8;
/// A bin must have about this many values of a tile, to keep a warp busy.
pub(crate) const LEAST_SHARE: usize = 96;
/// A tile is crowded if a bin has this many times its share. Binning is given up once more than one
/// tile in `TILES_PER_CROWDED` is, or more than `MOST_CROWDED`.
pub(crate) const CROWDED_BIN: usize = 2;
pub(crate) const TILES_PER_CROWDED: usize = 16;
pub(crate) const MOST_CROWDED: usize = 64;
/// The blocks that collect, where a block is wide, and how many a multiprocessor should hold.
pub(crate) const COLLECTING_THREADS: usize = 640;
pub(crate) const COLLECTING_BLOCKS: u32 = 2;
/// The values that a thread loads together, of a bin and of a sorted run.
pub(crate) const BIN_BATCH: usize = 5;
pub(crate) const RUN_BATCH: usize = 4;
/// The most lanes of a row that one thread combines, in a wide block and where tiles are deep.
pub(crate) const WIDE_LANES: usize = 4;
pub(crate) const DEEP_LANES: usize = 256;
/// A core prefetches the row that it will come to after so many others.
pub(crate) const ROWS_AHEAD: usize = 8;
/// Rows of this many lanes are sorted, since that costs less than an atomic for each lane. Where
/// launches are queued, it takes this many values to pay for the sort's launches.
pub(crate) const LONG_ROW: usize = 16;
pub(crate) const LEAST_TO_SORT_ROWS: usize = 1 << 25;

/// A kept order takes single values through bins of so many bytes, if they fill enough of those and one
/// in so many belongs before one a bin or two earlier.
pub(crate) const STAGED_BIN_BYTES: usize = 16 << 20;
pub(crate) const LEAST_STAGED_BINS: usize = 2;
pub(crate) const STRAY_SHARE: usize = 8;
/// So many neighbours are compared at one distance.
pub(crate) const STRAY_RUN: usize = 256;

/// Every tuning that an input may have several tiles of, for tests of their edges.
pub(crate) const ALL: [Tuning; 41] = [
    NARROW_MERGE,
    CHECKED_IN_BLOCK,
    SHORT_HISTOGRAM,
    FEW_SHORT_SEGMENTS,
    HEAVY_REDUCE,
    SCATTERED_TRANSFER,
    REVERSE,
    SORT_IN_BLOCK,
    NARROW_SETS,
    NARROW_MARKED_SCAN,
    WIDE_MARKED_SCAN,
    LARGE_MARKED_SCAN,
    SORT_FEW_PAIRS_PASS,
    SORT_FEW_WIDE_PAIRS_PASS,
    LARGE_MERGE,
    LONG_HISTOGRAM,
    NARROW_REDUCE,
    AWAITING_SCAN,
    NARROW_TRANSFER,
    SORT_CRAMPED_WIDE_PASS,
    MARKED_SCAN,
    WIDE_SELECT,
    TRANSFER,
    FIND,
    SETS,
    REDUCE,
    SCAN,
    WIDE_FLOAT_SCAN,
    SELECT,
    HISTOGRAM,
    SORT_FEW_PASS,
    SORT_PASS,
    SORT_WIDE_PASS,
    SORT_PAIRS_PASS,
    SEGMENTS,
    SCATTER,
    BINNING,
    MERGE,
    SHORT_SEGMENTS,
    LONG_SEGMENTS,
    RUNS,
];

/// The largest element that a collective takes through a loop, which has many copies of its operator.
pub(crate) const LOOPED_BYTES: usize = 32;

/// In a block of up to so many warps, each thread combines their totals sooner than one warp would.
pub(crate) const FEW_WARPS: usize = 8;
