//! Enums, `Option`, `Result` and `?`.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use warpsafe::{Error, prelude::*};

use super::{data::travel, map};
use crate::Subject;

type Test = warpsafe::Result<()>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Element)]
#[repr(i16)]
enum Level {
    High = 300,
    Higher,
    #[default]
    Low = -7,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Element)]
enum Token<T> {
    End,
    Flag(bool),
    Pair(T, u8),
    Wide { value: f64, level: Option<Level> },
    Many([T; 3]),
}

use Token::{End, Pair};

#[device_fn]
fn token(i: usize) -> Token<i16> {
    match i % 7 {
        0 => End,
        1 => Token::Flag(i > 7),
        2 | 3 => Pair(-(i as i16), i as u8 / 8),
        4 => Token::Wide { level: None, value: if i > 7 { f64::NAN } else { 0.5 } },
        5 => Token::Wide { value: -1.5, level: Some([Level::Low, Level::Higher][i % 2]) },
        _ => Token::Many([1, i as i16, 3]),
    }
}

fn enums_are_elements<B: Backend>(device: &Subject<B>) -> Test {
    travel(device, token)?;
    travel(device, |i| [None, Some(None), Some(Some(i > 4))][i % 3])?;
    travel(device, |i| {
        (i as u8, if i < 5 { Ok(i as u32) } else { Err(i.cmp(&7)) }, [Level::Higher; 2])
    })?;
    assert_eq!(device.zeros::<(Option<u8>, Level)>(1)?.get(0)?, (None, Level::High));

    let mut lent = [Some(1u16), None, Some(3)];
    device.with_loans(|loans| loans.borrow_mut(&mut lent)?.slice_mut(1..).fill(Some(9)))?;
    assert_eq!(lent, [Some(1), Some(9), Some(9)]);
    // SAFETY: the call is refused.
    let adopted = unsafe { device.adopt(lent.as_mut_ptr(), 3) };
    assert!(matches!(adopted, Err(Error::InvalidOption { .. })));
    Ok(())
}

#[kernel]
fn from_bytes(t: Thread, out: &mut [(Token<i16>, Level, bool)]) {
    let mut bytes = t.shared::<[u8; 16], 4>();
    bytes[t.index()] = [t.index() as u8 * 85; 16];
    let level = bytes.reinterpret::<Level>()[t.index() * 16];
    out[t.index()] = (bytes.reinterpret()[t.index()], level, level == Level::Low);
}

fn any_bytes_are_a_valid_enum<B: Backend>(device: &Subject<B>) -> Test {
    let mut out = device.scratch(4)?;
    from_bytes(&mut out).launch(device, Grid::new(1, 4))?;
    assert_eq!(out.get(0)?, (End, Level::High, false));
    assert_eq!(out.get(3)?, (Token::Many([-1; 3]), Level::Low, true));

    // The pool hands these bytes out again, and the simulator knows that nothing wrote them.
    drop(device.upload(&[7u8; 4096])?);
    let stale = device.scratch::<Option<Level>>(2048)?.to_vec();
    assert_eq!(stale.is_err(), device.is_strict());
    assert!(
        stale.into_iter().flatten().flatten().all(|level| [300, 301, -7].contains(&(level as i32)))
    );
    Ok(())
}

const USUAL: Token<i16> = Pair(-2, 0);

#[device_fn]
fn weigh(token: &Token<i16>) -> i32 {
    match *token {
        USUAL => 1000,
        End | Token::Flag(false) => 1,
        Pair(x, 0) | Token::Many([_, x, _]) if x % 2 == 0 => x.into(),
        Token::Wide { level: Some(level @ (Level::High | Level::Higher)), .. } => level as i32,
        Token::Many([first, ref rest @ ..]) => (first + rest[1]).into(),
        _ => -1,
    }
}

#[device_fn]
fn bump(token: &mut Token<i16>) {
    match token {
        Pair(x, _) | Token::Many([.., x]) => *x += 100,
        Token::Wide { level, value } => (*level, *value) = (level.xor(Some(Level::High)), 2.0),
        other => *other = Pair(7, 7),
    }
}

#[kernel]
fn bump_all(t: Thread, tokens: &mut [Token<i16>]) {
    bump(&mut tokens[t.index()]);
    if let Token::Many(ref mut items) = tokens[t.index()] {
        items[t.index() % 3] = 0;
    }
}

fn variants_are_matched_and_changed<B: Backend>(device: &Subject<B>) -> Test {
    agree!(device, 0..16, |i: usize| {
        let (mut own, late);
        own = End;
        for turn in 0..i % 4 {
            own = if weigh(&own) > 1 { token(i + turn) } else { own };
            bump(&mut own);
        }
        if i > 8 {
            late = Some(own)
        } else {
            late = None
        }
        (
            weigh(&token(i)),
            late,
            matches!(own, Pair(7..100, _)),
            Level::default() as i64,
            [Level::Low, Level::High][i % 2] as u8,
        )
    });
    let mut expected = Vec::from_iter((0..14).map(token));
    let mut tokens = device.upload(&expected)?;
    bump_all(&mut tokens).launch(device, Grid::new(1, 14))?;
    for (i, token) in expected.iter_mut().enumerate() {
        bump(token);
        if let Token::Many(items) = token {
            items[i % 3] = 0;
        }
    }
    assert_eq!(tokens.to_vec()?, expected);
    Ok(())
}

fn derived_comparisons_are_rusts<B: Backend>(device: &Subject<B>) -> Test {
    let pairs = (0..14).flat_map(|i| (0..14).map(move |j| (token(i), token(j), i, j)));
    agree!(device, pairs, |(a, b, i, j): (Token<i16>, Token<i16>, usize, usize)| {
        let levels = [Level::High, Level::Higher, Level::Low];
        let (x, y) = (levels.get(i % 4).copied(), levels.get(j % 4).copied());
        let order: Ordering = x.cmp(&y).reverse().then_with(|| i.cmp(&j));
        let sign = match order {
            Less => -1,
            Equal => 0,
            Greater => order as i32,
        };
        (
            [a == b, a != b, a < b, a <= b, a > b, a >= b],
            a.partial_cmp(&b),
            x.max(y),
            sign,
            levels[..i % 4] < levels[j % 4..],
        )
    });
    Ok(())
}

#[device_fn]
fn halve(x: u32) -> Result<u32, Level> {
    let half = x.is_multiple_of(2).then_some(x / 2).ok_or(Level::Low)?;
    if half > 5 { Err(Level::High) } else { Ok(half) }
}

fn options_and_results_have_their_methods<B: Backend>(device: &Subject<B>) -> Test {
    agree!(device, 0..24, |x: u32| {
        let (mut a, b) = (x.checked_sub(9), (!x.is_multiple_of(3)).then(|| 60 / (x % 3)));
        let options = [
            a.and(b),
            a.or(b),
            a.xor(b),
            a.filter(|n| n % 2 == 0),
            a.and_then(|n| 9u32.checked_div(n)),
            Some(a).filter(|_| x > 12).flatten(),
            a.zip(b).map(|(a, b)| a * b),
            a.take_if(|n| *n > 12),
            a.replace(4),
        ];
        *a.get_or_insert(0) += b.unwrap_or_default() + b.iter().sum::<u32>();
        let half = halve(x);
        let results = [
            half.and_then(self::halve),
            half.or_else(|_| halve(x + 1)),
            half.map(|n| n + 1).map_err(|_| Level::Higher),
        ];
        let flags =
            [b.is_some_and(|n| n > 40), b.is_none_or(|n| n > 40), half.is_ok_and(|n| n > 2)];
        (
            options,
            a.take().expect("it was inserted"),
            a,
            results,
            flags,
            half.err(),
            half.unwrap_or(77),
            u8::try_from(x as i32 * 20 - 40).ok(),
        )
    });
    assert_eq!(map(device, &[Some(2u8), None], |it| it.unwrap_or_default() + 1)?, [3, 1]);
    Ok(())
}

#[kernel]
fn insist(t: Thread, values: &[Option<u32>], counter: &[Atomic<u32>]) {
    let value = values[t.index()].expect("it is there");
    let exchanged = counter[0].compare_exchange(
        0,
        value,
        warpsafe::Ordering::Relaxed,
        warpsafe::Ordering::Relaxed,
    );
    assert_eq!((exchanged, values[0]), (Ok(0), Some(value)));
}

fn a_failed_unwrap_is_a_fault_at_its_line<B: Backend>(device: &Subject<B>) -> Test {
    for (value, first, text) in [(None, 0, "it is there"), (Some(4), 3, "left: (Err(3), Some(4))")]
    {
        let (values, mut counter) = (device.upload(&[value])?, device.upload(&[first])?);
        let report = device.report(insist(&values, &mut counter).launch(device, Grid::new(1, 1)));
        let finding = &report.findings()[0];
        assert!(finding.message.contains(text) && &*finding.sites[0].file == file!(), "{report}");
    }
    Ok(())
}

topic!(language::enums:
    enums_are_elements, any_bytes_are_a_valid_enum, variants_are_matched_and_changed,
    derived_comparisons_are_rusts, options_and_results_have_their_methods,
    a_failed_unwrap_is_a_fault_at_its_line,
);
