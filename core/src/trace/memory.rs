//! Arrays in memory: making them, addressing them, loading and storing.

use num_integer::gcd;

use super::{Node, Place, Run, Tracer, Turns, Unroll};
use crate::{
    ir::{Address, Array, ArrayId, CheckKind, Comparison, InstBuilder, Operand, Storage, Type},
    layout::{Layout, Shape, read_bits},
};

/// A longer `[value; len]` is filled by a loop, and so stays in memory.
const LONGEST_UNROLLED_FILL: u64 = 256;

impl Tracer {
    /// Adds an array to the kernel, or finds it if there can be only one.
    pub(crate) fn array(&mut self, array: Array) -> ArrayId {
        let unique = !matches!(array.storage, Storage::Shared { .. } | Storage::Local { .. });
        let arrays = &mut self.code.arrays;
        let known = unique.then(|| arrays.iter().position(|known| known.storage == array.storage));
        let index = known.flatten().unwrap_or_else(|| {
            arrays.push(array);
            arrays.len() - 1
        });
        ArrayId(index as u32)
    }

    /// A new array of `len` elements with no name yet.
    pub(crate) fn new_run(&mut self, storage: Storage, item: &'static Layout, len: Operand) -> Run {
        let array = self.array(Array { name: "".into(), element_size: item.size as u64, storage });
        Run { first: Place::start_of(array, item), len, is_array: false }
    }

    pub(crate) fn new_local(&mut self, item: &'static Layout, len: usize) -> Run {
        let bytes = (item.size as u64).saturating_mul(len as u64);
        self.new_run(Storage::Local { bytes }, item, Self::usize(len as u64))
    }

    /// The buffer argument at `index`, whose length is the scalar argument at `len`.
    pub(crate) fn buffer(&mut self, index: u32, len: u32, item: &'static Layout) -> Node {
        let Some(array) = self.bindings.array(index) else { return Node::Never };
        if array.element_size != item.size as u64 {
            return self.refuse("rustc has given the elements of this slice an unforeseen size");
        }
        let first = Place::start_of(self.array(array), item);
        let len = self.argument(len, Type::U64);
        Node::Run(Run { first, len, is_array: false }).reference()
    }

    /// The elements of anything that can be indexed. An array value is put in memory first.
    pub(crate) fn run(&mut self, node: &Node) -> Option<Run> {
        let node = self.referent(node);
        match node {
            Node::Run(run) => Some(run),
            Node::Memory(place) => place.as_array(),
            Node::Choice(..) => {
                let chosen =
                    self.project(&node, |it, one| it.run(one).map_or(Node::Never, Node::Run));
                self.run(&chosen)
            }
            _ => self.table(&node).or_else(|| self.spill(&node)),
        }
    }

    /// Makes an array of constants part of the kernel.
    fn table(&mut self, array: &Node) -> Option<Run> {
        let Node::Array(item, items) = array else { return None };
        let mut bytes = vec![0; item.size * items.len()];
        for (offset, operand) in self.leaves(array, &Layout::array(item, items.len())) {
            let size = self.type_of(operand).size() as usize;
            bytes[offset..][..size].copy_from_slice(&operand.bits()?.to_le_bytes()[..size]);
        }
        let run =
            self.new_run(Storage::Constant(bytes.into()), item, Self::usize(items.len() as u64));
        Some(Run { is_array: true, ..run })
    }

    /// Copies an array value into a new local array.
    pub(crate) fn spill(&mut self, array: &Node) -> Option<Run> {
        let (item, len) = array.array_shape()?;
        let run = Run { is_array: true, ..self.new_local(item, len) };
        self.store_array(run.first, array);
        Some(run)
    }

    /// The element `index` places after `first`, unchecked.
    pub(crate) fn advance(&mut self, first: Place, index: Operand) -> Place {
        let size = first.layout.size as u64;
        if let Some(index) = index.bits() {
            return first.part(index.wrapping_mul(size) as usize, first.layout);
        }
        if size == 0 {
            return first;
        }
        let stride = gcd(first.at.stride, size);
        let outer = self.mul(first.at.index, Self::usize(first.at.stride / stride));
        let inner = self.mul(index, Self::usize(size / stride));
        Place { at: Address { index: self.add(outer, inner), stride, ..first.at }, ..first }
    }

    /// The same place with its whole offset in the index.
    pub(crate) fn in_bytes(&mut self, place: Place) -> Place {
        let scaled = self.mul(place.at.index, Self::usize(place.at.stride));
        let index = self.add(scaled, Self::usize(place.at.offset as u64));
        Place { at: Address { index, stride: 1, offset: 0, ..place.at }, ..place }
    }

    pub(crate) fn check_index(&mut self, index: Operand, len: Operand) {
        let inside = self.compare(Comparison::Lt, index, len);
        self.check(inside, CheckKind::Index, [index, len]);
    }

    /// `sequence[index]`, as a place.
    pub(crate) fn index(&mut self, sequence: &Node, index: Operand, checked: bool) -> Node {
        let sequence = self.referent(sequence);
        if let (Some((_, len)), Some(at)) = (sequence.array_shape(), index.bits()) {
            self.check_index(index, Self::usize(len as u64));
            return sequence.item(at as usize).clone();
        }
        let Some(run) = self.run(&sequence) else { return Node::Never };
        if checked {
            self.check_index(index, run.len);
        }
        Node::Memory(self.advance(run.first, index))
    }

    /// `run[start..end]`.
    pub(crate) fn sub_run(&mut self, run: Run, start: Operand, end: Operand) -> Run {
        let forwards = self.compare(Comparison::Le, start, end);
        self.check(forwards, CheckKind::RangeOrder, [start, end]);
        let inside = self.compare(Comparison::Le, end, run.len);
        self.check(inside, CheckKind::RangeEnd, [end, run.len]);
        let len = self.sub(end, start);
        let len = self.assume(len, self.max(run.len));
        Run { first: self.advance(run.first, start), len, is_array: false }
    }

    pub(crate) fn load(&mut self, place: Place) -> Node {
        if !self.spend(place.layout.size / 8) {
            return Node::Never;
        }
        self.in_each_array(place, |tracer, place| {
            tracer.build(place.layout, 0, &mut |tracer, offset, ty| {
                let at = place.part(offset, place.layout).at;
                let stored = if ty == Type::Bool { Type::U8 } else { ty };
                let value = tracer
                    .table_entry(at, stored)
                    .unwrap_or_else(|| tracer.load_number(stored, at));
                tracer.bitcast(value, ty)
            })
        })
    }

    fn table_entry(&self, at: Address, ty: Type) -> Option<Operand> {
        let Storage::Constant(table) = &self.code.arrays.get(at.array.0 as usize)?.storage else {
            return None;
        };
        let start = at.index.bits()?.wrapping_mul(at.stride).wrapping_add_signed(at.offset);
        let entry = table.get(start as usize..)?.get(..ty.size() as usize)?;
        Some(Operand::constant(ty, read_bits(entry, ty)))
    }

    pub(crate) fn store(&mut self, place: Place, value: &Node) {
        if place.chosen.is_some() {
            return drop(self.in_each_array(place, |tracer, one| {
                tracer.store(one, value);
                Node::unit()
            }));
        }
        let storage = self.code.arrays.get(place.at.array.0 as usize).map(|array| &array.storage);
        let is_global = matches!(storage, Some(Storage::Global { .. }));
        if matches!(storage, Some(Storage::Constant(_))) {
            self.refuse("this writes to a temporary array; keep it in a `let mut`");
        }
        if value.holds(Node::is_borrowed) {
            self.refuse("this value came through a reference to a reference; pass it on with `*`");
        }
        if let Shape::Array(item, _) = place.layout.shape {
            return self.store_array(place.part(0, item), value);
        }
        if !self.spend(place.layout.size / 8) {
            return;
        }
        let leaves = match is_global && place.layout.is_padded() {
            true => self.with_padding(value, place.layout),
            false => self.leaves(value, place.layout),
        };
        for (offset, number) in leaves {
            self.store_number(place.part(offset, place.layout).at, number);
        }
    }

    pub(crate) fn store_array(&mut self, first: Place, array: &Node) {
        match array {
            Node::Repeat(_, value, len) => {
                self.fill(Run { first, len: Self::usize(*len as u64), is_array: true }, value);
            }
            Node::Array(_, values) => {
                for (i, value) in values.iter().enumerate() {
                    self.store(first.part(i * first.layout.size, first.layout), value);
                }
            }
            _ => {}
        }
    }

    pub(crate) fn fill(&mut self, run: Run, value: &Node) {
        self.for_each_index(run.len, |tracer, index| {
            let place = tracer.advance(run.first, index);
            tracer.store(place, value);
        });
    }

    /// Traces `body` for `0..len`, unrolled if that is short, so that arrays can be registers.
    pub(crate) fn for_each_index(
        &mut self,
        len: Operand,
        mut body: impl FnMut(&mut Self, Operand),
    ) {
        let short = len.bits().is_some_and(|len| len <= LONGEST_UNROLLED_FILL);
        let indices = self.count(Self::usize(0), len, false);
        let mut turns =
            Turns::over(self, indices, if short { Unroll::Fully } else { Unroll::By(1) });
        while let Some(index) = turns.next(self) {
            let index = self.scalar(&index, Type::U64);
            body(self, index);
        }
        self.arrive(turns.exit);
    }
}
