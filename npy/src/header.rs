//! The header of a NumPy file.

use std::io::{self, Read};

use npyz::NpyHeader;

use crate::refuse;

/// NumPy's own limit on the text of a header.
const MAX_HEADER: usize = 10_000;

/// NumPy's own limit.
pub const DIMENSIONS: usize = 32;

/// Bounds the header's length, nesting and numbers before the parser sees it, since that recurses
/// and multiplies out the shape unchecked.
pub fn read_header(file: &mut impl Read) -> io::Result<NpyHeader> {
    let mut header = Vec::new();
    file.take(8).read_to_end(&mut header)?;
    let width = match header[..] {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _] => 2,
        [0x93, b'N', b'U', b'M', b'P', b'Y', _, _] => 4,
        _ => return refuse("it is not a .npy file"),
    };
    file.take(width).read_to_end(&mut header)?;
    let len = header[8..].iter().rev().fold(0, |len, &byte| len << 8 | usize::from(byte));
    if len > MAX_HEADER {
        return refuse(format!("its header claims {len} bytes, and the limit is {MAX_HEADER}"));
    }
    let start = 8 + width as usize;
    file.take(len as u64).read_to_end(&mut header)?;
    if header.len() < start + len {
        return refuse("it is truncated inside its header");
    }
    check_shape(&String::from_utf8_lossy(&header[start..]))?;

    NpyHeader::from_reader(&header[..]).or_else(|error| {
        // A syntax error is drawn over several lines, and the last one says what was expected.
        let text = error.to_string();
        let reason = text.lines().last().unwrap_or_default().trim_start_matches([' ', '=']);
        refuse(format!("its header is not valid: {reason}"))
    })
}

fn check_shape(text: &str) -> io::Result<()> {
    // One dictionary and one shape.
    if text.matches(['{', '(', '[']).count() > 2 {
        return refuse("its header does not describe an array of plain numbers");
    }
    let (_, inside) = text.split_once(['(', '[']).unwrap_or_default();
    let shape = inside.split([')', ']']).next().unwrap_or_default();
    let sizes = shape.split(',').map(str::trim).filter(|size| !size.is_empty());
    if sizes.clone().count() > DIMENSIONS {
        return refuse(format!("it has more than {DIMENSIONS} dimensions"));
    }
    let mut count: u64 = 1;
    for size in sizes {
        if !size.bytes().all(|byte| byte.is_ascii_digit()) {
            return refuse(format!("its header is not valid: the shape has the size {size}"));
        }
        match size.parse().ok().and_then(|size: u64| count.checked_mul(size.max(1))) {
            Some(product) => count = product,
            None => return refuse(format!("the shape ({shape}) is too large")),
        }
    }
    Ok(())
}
