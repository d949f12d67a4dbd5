//! The instructions of later GPUs that have a plain meaning.

use crate::Folder;

const PAIRS: &str = ".version 8.8\n.target sm_100\n.address_size 64
.entry k(.param .u64 p) {
    .reg .b64 at, x, y, z; .reg .b32 r<8>;
    ld.param.u64 at, [p];
    ld.global.v8.b32 {r0, r1, r2, r3, r4, r5, r6, r7}, [at];
    mov.b64 x, {r2, r3}; mov.b64 y, {r6, r7};
    fma.rn.f32x2 z, x, y, y; add.f32x2 x, x, y;
    mov.b64 {r0, r1}, z; mov.b64 {r2, r3}, x;
    st.global.v8.b32 [at], {r0, r1, r2, r3, r4, r5, r6, r7};
}";

#[test]
fn pairs_of_floats_and_accesses_of_32_bytes_give_their_results() {
    let folder = Folder::new();
    folder.write("kernels.ptx", PAIRS);
    folder.check("--grid 1 --block 1 --arg f32[8]=iota --save .").exits(0);
    let wanted = [18.0, 28.0, 8.0, 10.0, 4.0, 5.0, 6.0, 7.0].map(f32::to_le_bytes);
    assert!(std::fs::read(folder.path("arg0.npy")).unwrap().ends_with(wanted.as_flattened()));
}
