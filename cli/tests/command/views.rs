//! What follows the `;` of a spec.

use crate::Folder;

/// It stores its parameters but the first `skipped`, which have these types.
fn echo(types: &str, skipped: usize) -> String {
    let names = || types.split(' ').enumerate().map(|(n, ty)| (format!("p{n}"), ty));
    let declare = |(name, ty): (String, &str)| match ty {
        "map" => format!(".param .align 64 .b8 {name}[128]"),
        _ => format!(".param .{ty} {name}"),
    };
    let stores = names()
        .skip(skipped)
        .enumerate()
        .map(|(n, (name, ty))| format!("ld.param.{ty} v, [{name}]; st.u32 [out+{}], v;", 4 * n));
    let (parameters, stores) =
        (Vec::from_iter(names().map(declare)).join(", "), String::from_iter(stores));
    format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n.entry k(.param .u64 o, {parameters}) {{ .reg .b64 v, out; ld.param.u64 out, [o]; {stores} }}"
    )
}

#[test]
fn numba_and_triton_get_sizes_and_strides() {
    for (types, skipped, view, wanted) in [
        ("u64 u64 u64 u64 u64 u64 u64 u64 u64", 5, "numba", [3, 16, 32, 2]),
        ("map u32 u32 u64 u64", 1, "box=1,8;triton", [3, 16, 16, 1]),
    ] {
        let folder = Folder::new();
        folder.write("kernels.ptx", echo(types, skipped));
        folder
            .check(&format!("--grid 1 --block 1 --arg u32[4] --arg f16[3,16];{view} --save ."))
            .exits(0);
        let saved = std::fs::read(folder.path("arg0.npy")).unwrap();
        assert!(saved.ends_with(wanted.map(u32::to_le_bytes).as_flattened()), "{view}: {saved:?}");
    }
}

#[test]
fn mistakes_are_named() {
    let folder = Folder::new();
    for (spec, words) in [
        ("i32=1;numba", "must follow a buffer"),
        ("f32[8];tensor", "after `;` comes"),
        ("f32[8,8];box=8", "a size for each"),
        ("f32[8,7];box=4,4", "not multiples of 16"),
        ("f32[8,64];box=8,64;swizzle=128", "wider than its swizzle"),
        ("f32[8,64];box=8,4;swizzle=16", "0, 32, 64 or 128"),
        ("f64[8];texture", "no elements of f64"),
        ("u8[8];texture;linear", "needs floats"),
        ("u8[6];texture;channels=4", "whole texels"),
    ] {
        folder.check(&format!("--kernel keep --grid 1 --block 1 --arg {spec}")).refuses(words);
    }
}
