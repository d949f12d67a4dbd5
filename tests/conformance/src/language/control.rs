//! Branches, loops, patterns and the order of evaluation.

use warpsafe::{Result, prelude::*};

use crate::Subject;

fn if_and_else<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, -9..9, |x: i32| {
        let mut seen = 0;
        if x > 2 {
            seen += 1;
        }
        let late;
        if x % 2 == 0 {
            late = (x, 1.5);
            seen += 10;
        } else {
            late = (-x, 2.5);
        }
        let chosen = if x < -3 {
            [x, 1]
        } else if x < 4 {
            [2; 2]
        } else {
            [3, x]
        };
        (seen, late, chosen)
    });
    Ok(())
}

fn logic_short_circuits<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 0..12, |x: u32| {
        let mut calls = 0;
        let mut note = |bit: u32, result: bool| {
            calls |= 1 << bit;
            result
        };
        let result = note(0, x > 3) && note(1, x < 9) || note(2, x == 1) && !note(3, x > 0);
        (result, calls, x != 0 && 12 / x > 2, x == 0 || 12 / x > 2)
    });
    Ok(())
}

const SEVEN: i32 = 7;

fn match_arms<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, -12..24, |x: i32| match x {
        i32::MIN..-10 => 0,
        -3 | 0 | 2..=4 => 1,
        SEVEN => 2,
        near @ (8 | 9) => near * 10,
        even if even % 2 == 0 => even,
        20.. => 5,
        _ => 6,
    });
    agree!(device, 0..24, |x: u8| match (x % 3, x > 10, [x & 1, x & 2]) {
        (0, true, _) => 100,
        (1, _, [1, second]) => second,
        (rest, false, [.., 2]) => rest + 50,
        (_, _, [first, ..]) => first + matches!(x, 2 | 5..=8 if x != 6) as u8 * 7,
    });
    Ok(())
}

#[device_fn]
fn refutable(x: u32) -> u32 {
    let (1..=3, rest) = (x % 5, x / 5) else { return 99 };
    if let (0, small) = (rest % 2, x)
        && small < 20
        && let 1 | 2 = small % 10
    {
        return small;
    }
    let mut left = (x, 0);
    while let (big @ 4.., steps) = left {
        left = (big / 2, steps + 1);
    }
    left.1 + 100
}

fn let_else_and_let_chains<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 0..40, refutable);
    Ok(())
}

fn ranges<B: Backend>(device: &Subject<B>) -> Result<()> {
    macro_rules! each_type {
        ($($ty:ty),*) => {$(
            let (min, max) = (<$ty>::MIN, <$ty>::MAX);
            let ends = [(0, 0), (3, 2), (1, 10), (min, min + 7), (max - 6, max), (max, max), (max, min)];
            agree!(device, ends, |(a, b): ($ty, $ty)| {
                let mut hashes = [1u64; 7];
                let mut mix = |slot: usize, i: $ty| hashes[slot] = hashes[slot].wrapping_mul(31) ^ i as u64;
                for i in a..b { mix(0, i); }
                for i in a..=b { mix(1, i); }
                for i in (a..b).rev() { mix(2, i); }
                for i in (a..=b).step_by(3) { mix(3, i); }
                for i in (a..=b).rev().step_by(2 + (a & 1) as usize) { mix(4, i); }
                for (n, i) in (a..b).step_by(2).enumerate() { mix(5, i ^ n as $ty); }
                for (i, j) in (a..=b).zip((2..6).rev()) { mix(6, i ^ j); }
                (hashes, (a..b).contains(&3), (a..=b).contains(&b))
            });
        )*};
    }
    each_type!(u8, i8, u32, i64, u64);
    agree!(device, [i8::MIN, 0], |start: i8| {
        let mut turns = 0;
        for _ in start..=i8::MAX {
            turns += 1;
        }
        turns
    });
    Ok(())
}

fn loops_and_labels<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 1..40, |x: u32| {
        let (mut value, mut steps) = (x, 0);
        while value != 1 {
            value = if value & 1 == 0 { value / 2 } else { 3 * value + 1 };
            steps += 1;
        }
        let mut sum = 0;
        'rows: for row in 0.. {
            for column in 0..x {
                if column == row {
                    continue 'rows;
                } else if column % 3 == 1 {
                    continue;
                } else if row > 9 {
                    break 'rows;
                } else if sum % 7 == 6 {
                    break;
                }
                sum += row * column + 1;
            }
            if row > x {
                break;
            }
        }
        let (mut a, mut b) = (0, 1);
        let around = loop {
            if b > x {
                break (a, b);
            }
            (a, b) = (b, a + b);
        };
        let class = 'found: {
            if x < 5 {
                break 'found 0;
            }
            for divisor in 2..x {
                if x / divisor * divisor == x {
                    break 'found divisor;
                }
            }
            1
        };
        (steps, sum, around, class)
    });
    Ok(())
}

#[device_fn]
fn first_multiple(x: u32) -> u32 {
    if x == 0 {
        return 0;
    }
    let mut multiple = x;
    loop {
        match multiple % 10 {
            0 => return multiple,
            7 if multiple > 50 => return 7,
            _ => multiple += x,
        }
    }
}

#[kernel]
fn leave_early(t: Thread, out: &mut [u32]) {
    for turn in 0..5 {
        if turn == t.index() {
            return;
        }
        out[t.index()] += 1;
    }
    out[t.index()] = 100;
}

fn early_return<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 0..30, |x| first_multiple(x) + 1);
    agree!(device, 0..4, |x: u32| {
        let inner = |y: u32| {
            if y == 1 {
                return 10;
            }
            y
        };
        let kept = if x == 3 { return 77 } else { inner(x) };
        kept + 1
    });
    let mut out = device.zeros::<u32>(7)?;
    leave_early(&mut out).launch(device, Grid::new(1, 7))?;
    assert_eq!(out.to_vec()?, [0, 1, 2, 3, 4, 100, 100]);
    Ok(())
}

#[device_fn]
fn bump(counter: &mut usize) -> usize {
    *counter += 1;
    *counter
}

#[allow(clippy::mut_range_bound, reason = "a range is evaluated once")]
fn order_of_evaluation<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 0..4, |x: usize| {
        let (mut n, mut slots) = (x, [0; 16]);
        let operands = n + bump(&mut n) * n;
        let fields = (n, bump(&mut n), [n, bump(&mut n)]);
        slots[bump(&mut n)] = bump(&mut n);
        slots[bump(&mut n)] += bump(&mut n);
        let receiver = n.min(bump(&mut n));
        let element = slots[0].max(bump(&mut slots[0]) - 1);
        let mut end = x;
        for _ in 0..end {
            end += 1;
        }
        let before = slots;
        for value in slots {
            slots[15] += value;
        }
        n += bump(&mut n);
        (operands, fields, before, slots, receiver, element, end, n)
    });
    Ok(())
}

#[device_fn]
fn unrolled(x: u32) -> [u32; 5] {
    let mut sums = [0u32; 5];
    #[unroll]
    for i in 0..6 {
        if i == x {
            continue;
        } else if i + x == 9 {
            break;
        }
        sums[0] = sums[0] * 3 + i;
    }
    #[unroll(4)]
    for i in 0..x {
        sums[1] = sums[1] * 3 + i;
    }
    #[unroll(4)]
    for i in (0..24).step_by(2) {
        sums[2] = sums[2] * 3 + (i ^ x);
    }
    #[unroll(3)]
    for i in (x..20).step_by(3).rev() {
        sums[3] = sums[3] * 3 + i;
    }
    #[unroll]
    for i in 0..x % 4 {
        sums[4] = sums[4] * 3 + i + 1;
    }
    sums
}

fn unrolling_changes_nothing<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 0..14, unrolled);
    Ok(())
}

/// Loops that are unrolled unasked: nested, left early, and with values that outlive them.
#[device_fn]
fn short_loops(x: u32) -> [u32; 4] {
    let (mut hash, mut previous, mut counts) = (x, 0, [0u32; 4]);
    'rows: for row in 0..4 {
        for column in (1..8).step_by(3) {
            if (x + row) % 7 == column {
                continue 'rows;
            }
            if x / 9 == row + column {
                break 'rows;
            }
            hash = hash.wrapping_mul(31) ^ (previous + column);
            previous = row;
        }
        counts[row as usize] += hash % 5;
    }
    let found = 'search: {
        for bit in (0..12).rev() {
            let shifted = x >> bit;
            if shifted % 4 == 3 {
                break 'search shifted * 100 + bit;
            }
        }
        0
    };
    let mut steps = 0;
    for round in 0..3 {
        for _ in 0..(x + round) % 4 {
            steps += round + 1;
        }
    }
    [hash, counts.iter().fold(0, |all, &count| all * 5 + count), found, steps]
}

fn short_loops_change_nothing<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 0..128, |x: u32| short_loops(x));
    Ok(())
}

/// Writes which of some conditions hold, on small numbers and on an argument of any size.
#[kernel]
fn compare_with(t: Thread, out: &mut [u32], n: usize) {
    out[t.global_index()] = conditions(t.index(), t.block_index_3d().y, n);
}

#[device_fn]
fn conditions(x: usize, y: usize, n: usize) -> u32 {
    let mut bits = (x < n) as u32 | ((n <= y) as u32) << 1 | ((x == n) as u32) << 2;
    if x == 0 || y == 0 || x + 1 == n {
        bits |= 8;
    }
    if x > 1 && y < 2 && y * 0x8000_0000 + x != n {
        bits |= 16;
    }
    if (x < 2 || y == 2) && (x * 0xffff_ffff > n || y == 1) || x == 3 && y + 0xffff_fffe < n {
        bits |= 32;
    }
    bits
}

fn small_indices_beside_large_numbers<B: Backend>(device: &Subject<B>) -> Result<()> {
    let mut out = device.zeros(15)?;
    for n in [0, 2, 4, 0xffff_fffe, 0xffff_ffff, 1 << 32, (1 << 32) + 2, 0x8000_0003, usize::MAX] {
        compare_with(&mut out, n).launch(device, Grid::new((1, 3), 5))?;
        assert_eq!(out.to_vec()?, Vec::from_iter((0..15).map(|i| conditions(i % 5, i / 5, n))));
    }
    Ok(())
}

fn assertions_that_hold<B: Backend>(device: &Subject<B>) -> Result<()> {
    agree!(device, 1..9, |x: u32| {
        assert!(x > 0, "positive");
        assert_eq!((x * 2 / 2, true), (x, true));
        assert_ne!(x, 9);
        debug_assert!(x < 9);
        match x {
            0 => unreachable!(),
            9.. => panic!("too large"),
            _ => x,
        }
    });
    Ok(())
}

topic!(language::control:
    if_and_else, logic_short_circuits, match_arms, let_else_and_let_chains, ranges,
    loops_and_labels, early_return, order_of_evaluation, unrolling_changes_nothing,
    short_loops_change_nothing, small_indices_beside_large_numbers, assertions_that_hold,
);
