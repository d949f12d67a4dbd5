//! The buffers and arrays that a pointer may lead to.

use rustc_hash::FxHashMap;
use warpsafe_core::ir::{
    Array, ArrayId, BinaryOp, Foreign, InstBuilder, Operand, Reg, Storage, Type,
};

use super::{
    Lowering, Outcome,
    builder::{long, word},
    recursion::MAX_LEVELS,
    refuse,
};
use crate::{
    addresses::{self, DESCRIBED, DYNAMIC_START, MAX_LOCAL, MAX_SHARED, MAX_SHARED_IN_CLUSTER},
    module::{Module, Setup},
    names,
    syntax::{DEPOT, Declaration, Space},
};

pub(super) struct Object {
    pub(super) space: Space,
    /// The address of its first byte.
    pub(super) start: u64,
    /// Whether a pointer of unknown origin may lead to it.
    pub(super) has_address: bool,
    array: Array,
    /// It becomes an array of the kernel at its first access.
    id: Option<ArrayId>,
    /// For a function's local array: the bytes between its copies for each level of recursion.
    stride: Option<(Reg, u64)>,
}

/// The function that declares an object, if one does, and the index of the declaration.
type Origin = (Option<usize>, usize);

#[derive(Default)]
pub(super) struct Objects {
    /// The module's variables, the setup's buffers, and then shared and local arrays.
    pub(super) all: Vec<Object>,
    /// The registers that hold the address of an object.
    pub(super) seeds: Vec<(Reg, usize)>,
    declared: FxHashMap<Origin, usize>,
    /// The toolkit's stack, and its bytes.
    pub(super) stack: Option<(usize, u64)>,
    /// The stack of `alloca`, which its tags follow.
    pub(super) alloca: Option<usize>,
    dynamic_shared: Option<usize>,
    /// The bytes at the top of [`DESCRIBED`] that static arrays have taken.
    described: u64,
    shared_count: usize,
    local_count: usize,
}

impl Objects {
    pub(super) fn new(module: &Module, setup: &Setup) -> Self {
        let variables = module.syntax.data.iter().zip(&module.variables).enumerate();
        let variables = variables.map(|(index, (data, it))| {
            // A debug build takes the address of every empty object and message of the toolkit's.
            // Those count once a pointer to them is stored.
            let is_noise = module.syntax.is_debug
                && !data.is_pointed_to
                && (it.size == 1 || it.name.starts_with(['$', '_']));
            let (space, has_address) = (data.declaration.space, data.has_address && !is_noise);
            (space, module.variable_address(index), has_address, &it.name, 0)
        });
        let buffers = setup.buffers.iter();
        let buffers =
            buffers.map(|it| (Space::Global, it.address, true, &it.name, it.element_size));
        let object =
            |(argument, (space, start, has_address, name, size)): (_, (_, _, _, &String, _))| {
                let storage =
                    Storage::Global { argument, align: 1, read_only: space == Space::Constant };
                let array = Array { name: name.clone().into(), element_size: size as u64, storage };
                Object { space, start, has_address, array, id: None, stride: None }
            };
        Self { all: (0..).zip(variables.chain(buffers)).map(object).collect(), ..Self::default() }
    }
}

impl Lowering<'_> {
    /// A shared or local array. All inlined copies of a function have the same one.
    pub(super) fn declared_object(
        &mut self,
        origin: Origin,
        declaration: &Declaration,
    ) -> Outcome<usize> {
        let (objects, bytes) = (&mut self.objects, declaration.bytes);
        let is_dynamic = declaration.space == Space::Shared && bytes == 0;
        if let Some(known) =
            objects.declared.get(&origin).copied().or(objects.dynamic_shared.filter(|_| is_dynamic))
        {
            return Ok(known);
        }
        let (index, mut name) = (objects.all.len(), names::short_name(&declaration.name));
        let (space, start, storage) = if declaration.space == Space::Shared {
            objects.shared_count += 1;
            objects.dynamic_shared = objects.dynamic_shared.or(is_dynamic.then_some(index));
            let storage =
                if is_dynamic { Storage::DynamicShared } else { Storage::Shared { bytes } };
            // On a GPU the first array starts on 1,024 bytes, which much code with swizzles relies on.
            let align = declaration
                .align
                .max(if bytes < DYNAMIC_START { 128 } else { DYNAMIC_START })
                .next_power_of_two();
            let low = if is_dynamic {
                DYNAMIC_START
            } else {
                objects.described = (objects.described + bytes).next_multiple_of(align) % DESCRIBED;
                (DESCRIBED - objects.described) % DESCRIBED
            };
            (Space::Shared, addresses::shared(objects.shared_count - 1) + low, storage)
        } else {
            if name.starts_with(DEPOT) {
                name = "local variables".into();
            }
            objects.local_count += 1;
            (Space::Local, addresses::local(objects.local_count - 1), Storage::Local { bytes })
        };
        let most = if self.code.kernel.cluster_size == [1; 3] {
            MAX_SHARED
        } else {
            MAX_SHARED_IN_CLUSTER
        };
        if objects.shared_count > most || objects.local_count > MAX_LOCAL {
            return refuse(format!("it has over {most} shared or {MAX_LOCAL} local arrays"));
        }
        objects.declared.insert(origin, index);
        let stride =
            (space == Space::Local && self.frames.len() > 1).then(|| (self.register(Type::U64), 0));
        let array = Array { name: name.into(), element_size: 0, storage };
        self.objects.all.push(Object { space, start, has_address: true, array, id: None, stride });
        Ok(index)
    }

    pub(super) fn reserved_shared(&mut self) -> Outcome<Operand> {
        let object = self.declared_object(
            (None, usize::MAX - 1),
            &Declaration::bytes(Array::OF_LARGE_TILES, Space::Shared, 1024),
        )?;
        Ok(self.address_of(object))
    }

    /// The toolkit's stack, with at least so many bytes, for a function that keeps a variable there.
    pub(super) fn stack(&mut self, function: usize, least: u64) -> Outcome<usize> {
        let object =
            self.declared_object((None, usize::MAX), &Declaration::bytes(DEPOT, Space::Local, 0))?;
        self.objects.declared.insert((Some(function), usize::MAX / 2), object);
        if let Storage::Local { bytes } = &mut self.objects.all[object].array.storage {
            *bytes = least.max(*bytes);
            self.objects.stack = Some((object, *bytes));
        }
        Ok(object)
    }

    pub(super) fn address_of(&mut self, object: usize) -> Operand {
        let Object { start, stride, .. } = self.objects.all[object];
        let address = self.copy(long(start));
        self.objects.seeds.extend(address.reg().map(|register| (register, object)));
        let Some((stride, _)) = stride else { return address };
        let copies = self.binary(BinaryOp::Mul, self.level.into(), stride.into());
        self.binary(BinaryOp::Add, address, copies)
    }

    /// Gives the local arrays of the functions that recursion enters again a copy for each level.
    pub(super) fn set_strides(&mut self) {
        for (&(function, _), &object) in &self.objects.declared {
            let Object { array, stride, id, .. } = &mut self.objects.all[object];
            if let (Some(function), Some((_, stride)), Storage::Local { bytes }) =
                (function, stride, &mut array.storage)
                && self.reentered.contains(&function)
                && *stride == 0
            {
                *stride = bytes.next_multiple_of(16);
                *bytes = *stride * (MAX_LEVELS + 1);
                if let Some(id) = id {
                    self.code.kernel.arrays[id.0 as usize].storage = array.storage.clone();
                }
            }
        }
        for (register, stride) in
            Vec::from_iter(self.objects.all.iter().filter_map(|object| object.stride))
        {
            self.assign(register, long(stride));
        }
    }

    pub(super) fn array_id(&mut self, object: usize) -> ArrayId {
        let Object { array, id, .. } = &mut self.objects.all[object];
        *id.get_or_insert_with(|| {
            self.code.kernel.arrays.push(array.clone());
            ArrayId(self.code.kernel.arrays.len() as u32 - 1)
        })
    }

    /// Makes a local variable unwritten, in its copy for this level of recursion.
    pub(super) fn forget(&mut self, object: usize, bytes: u64) {
        let stride = self.objects.all[object].stride.map_or(long(0), |it| it.0.into());
        let (array, offset) =
            (self.array_id(object), self.binary(BinaryOp::Mul, self.level.into(), stride));
        self.emit(Foreign::Forget { array, offset, bytes }.into());
    }

    /// The whole address that a matrix descriptor means by its low bits.
    pub(super) fn described(&mut self, low: Operand) -> Operand {
        let (all, window) =
            (&self.objects.all, |it: &Object| word((it.start / DESCRIBED * DESCRIBED) as u32));
        let others = self.objects.dynamic_shared.map_or(word(0), |it| window(&all[it]));
        let statics = Vec::from_iter(all.iter().filter_map(|it| match it.array.storage {
            Storage::Shared { bytes } => Some((window(it), it.start % DESCRIBED, bytes)),
            _ => None,
        }));
        let wide = self.cast(low, Type::U64);
        let high = statics.into_iter().fold(others, |others, (window, start, bytes)| {
            let inside = self.lies_in(wide, start..start + bytes);
            self.select(inside, window, others)
        });
        self.binary(BinaryOp::Add, high, low)
    }

    /// The object's array, for an access to numbers of this size. PTX declares arrays as bytes, so
    /// reports count them by their narrowest access.
    pub(super) fn array_of(&mut self, object: usize, size: u64) -> ArrayId {
        let id = self.array_id(object);
        let array = &self.objects.all[object].array;
        let counted = &mut self.code.kernel.arrays[id.0 as usize].element_size;
        if array.element_size == 0 && (*counted == 0 || size < *counted) {
            *counted = size;
        }
        id
    }
}
