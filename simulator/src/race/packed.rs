//! The histories of neighbouring cells as bytes.
//!
//! Neighbours are mostly touched by one step of one warp, lane after lane. So a record is a byte of
//! flags, and then only those fields in which it differs from its like in the cell before.

use smallvec::SmallVec;

use super::{
    Record,
    cell::{Cell, Spills},
};

/// A longer history stays as it is, so that opening a page takes a bounded time.
const MOST_RECORDS: usize = 16;

// The low five bits of a record's first byte say which fields follow.
/// The lanes are those of the cell before, moved up by one.
const NEXT_LANE: u8 = 1 << 5;
/// The cell has another record.
const MORE: u8 = 1 << 6;
/// In place of a cell's records: it has none.
const EMPTY: u8 = 1 << 7;
/// In place of a cell's records: the number of its spill follows.
const LONG: u8 = EMPTY | 1;

fn fields(record: &mut Record) -> [&mut u32; 5] {
    [&mut record.lanes, &mut record.block, &mut record.time, &mut record.tag, &mut record.value]
}

/// Seven bits a byte, lowest first.
fn put(mut number: u32, bytes: &mut Vec<u8>) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn take(bytes: &mut impl Iterator<Item = u8>) -> u32 {
    let mut number = 0;
    for (byte, shift) in bytes.zip((0..).step_by(7)) {
        number |= u32::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
    }
    number
}

fn put_records(records: &[Record], last: &mut [Record], bytes: &mut Vec<u8>) {
    for (n, (mut record, last)) in records.iter().copied().zip(last).enumerate() {
        let (start, mut flags) = (bytes.len(), if n + 1 < records.len() { MORE } else { 0 });
        bytes.push(0);
        if record.lanes == last.lanes.rotate_left(1) {
            (last.lanes, flags) = (record.lanes, flags | NEXT_LANE);
        }
        for (bit, (new, old)) in fields(&mut record).into_iter().zip(fields(last)).enumerate() {
            if new != old {
                (*old, flags) = (*new, flags | 1 << bit);
                put(*new, bytes);
            }
        }
        bytes[start] = flags;
    }
}

/// Empties `cells` into `bytes`. Gives the number of spills that stay.
pub(super) fn pack(
    cells: &mut [Cell],
    generation: u32,
    spills: &mut Spills,
    bytes: &mut Vec<u8>,
) -> usize {
    let (mut last, mut long) = ([Record::default(); MOST_RECORDS], 0);
    for cell in cells {
        if std::mem::take(&mut cell.generation) != generation {
            bytes.push(EMPTY);
        } else if cell.spill == 0 {
            put_records(&cell.pair[..1 + usize::from(cell.pair[1].lanes != 0)], &mut last, bytes);
        } else {
            let records = spills.groups(cell.spill).iter().flat_map(|group| &group.records);
            let records: SmallVec<[Record; 32]> = records.take(MOST_RECORDS + 1).copied().collect();
            if records.len() > MOST_RECORDS {
                bytes.push(LONG);
                put(cell.spill, bytes);
                long += 1;
            } else {
                put_records(&records, &mut last, bytes);
                spills.remove(cell.spill);
            }
        }
    }
    long
}

/// Fills empty `cells` from `bytes`. Gives the number of spills that had stayed.
pub(super) fn unpack(
    bytes: &[u8],
    generation: u32,
    spills: &mut Spills,
    cells: &mut [Cell],
) -> usize {
    let (mut last, mut long) = ([Record::default(); MOST_RECORDS], 0);
    let mut bytes = bytes.iter().copied();
    for cell in cells {
        let mut count = 0;
        while let Some(flags) = bytes.next().filter(|&flags| flags != EMPTY) {
            if flags == LONG {
                (cell.generation, cell.spill) = (generation, take(&mut bytes));
                long += 1;
                break;
            }
            let record = &mut last[count];
            record.lanes = record.lanes.rotate_left((flags & NEXT_LANE != 0).into());
            for (bit, field) in fields(record).into_iter().enumerate() {
                if flags >> bit & 1 != 0 {
                    *field = take(&mut bytes);
                }
            }
            count += 1;
            if flags & MORE == 0 {
                *cell = Cell::new(generation, &last[..count], spills);
                break;
            }
        }
    }
    long
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::SmallRng};

    use super::*;

    fn records(cell: &Cell, spills: &mut Spills) -> Vec<Record> {
        let mut records: Vec<Record> = match cell.spill {
            _ if cell.generation != 1 => Vec::new(),
            0 => cell.pair.into_iter().filter(|record| record.lanes != 0).collect(),
            spill => spills.groups(spill).iter().flat_map(|group| group.records.clone()).collect(),
        };
        records.sort_by_key(Record::point);
        records
    }

    #[test]
    fn packing_loses_nothing() {
        let mut random = SmallRng::seed_from_u64(0);
        for _ in 0..200 {
            let (mut cells, mut spills) = ([Cell::default(); 32], Spills::default());
            for (lane, cell) in cells.iter_mut().enumerate() {
                let count = [0, 1, 1, 2, 2, 3, 16, 17][random.random_range(0..8)];
                let mut history = vec![Record::default(); count];
                for field in history.iter_mut().flat_map(fields) {
                    *field = [1, 127, 128, 1 << lane, u32::MAX][random.random_range(0..5)];
                }
                if count > 0 {
                    *cell = Cell::new(1, &history, &mut spills);
                }
            }
            let (before, mut bytes) = (cells.map(|cell| records(&cell, &mut spills)), Vec::new());
            let long = pack(&mut cells, 1, &mut spills, &mut bytes);
            assert_eq!(spills.len(), long);
            assert!(cells.iter().all(|cell| cell.generation != 1));
            assert_eq!(unpack(&bytes, 1, &mut spills, &mut cells), long);
            assert_eq!(cells.map(|cell| records(&cell, &mut spills)), before);
        }
    }
}
