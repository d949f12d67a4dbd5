//! Turns adjacent stores into one of a vector, where their values are a [bundle](super::bundles).

use cranelift_codegen::{
    cursor::FuncCursor,
    ir::{Function, Inst, InstBuilder, Opcode},
};

use super::{
    bundles::{Form, Search},
    clif::{place_of, remove_unused},
    piece::{UNALIGNED, Vectors},
};

pub(super) fn vectorize(func: &mut Function, vectors: &Vectors) {
    let mut stores = Vec::from_iter(vectors.values());
    stores.retain(|accesses| func.dfg.insts[accesses[0]].opcode() == Opcode::Store);
    stores.sort_unstable();
    for stores in stores {
        rewrite(func, stores, vectors);
    }
    remove_unused(func);
}

fn rewrite(func: &mut Function, stores: &[Inst], vectors: &Vectors) -> Option<()> {
    let mut search = Search::new(func, vectors);
    search.finds_sums = true;
    let root = search
        .root(stores.iter().map(|&store| func.dfg.inst_args(store)[0]).collect(), Form::Numbers)?;

    let (steps, (address, offset)) = (search.steps, place_of(func, stores[0])?);
    let mut at = FuncCursor::new(func);
    let vectors = steps.emit(&mut at, *stores.last()?)?;
    at.ins().store(UNALIGNED, vectors[root], address, offset);
    stores.iter().for_each(|&store| at.func.layout.remove_inst(store));
    Some(())
}
