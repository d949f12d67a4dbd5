//! Scatters that are validated and given their memory once, and run many times.

use std::fmt;

use warpsafe::{AnyBackend, Error, Result, Summable, prelude::*};

use super::{Scatter, geometry::Geometry, work::Work};
use crate::tensor::{Storage, StorageMut, Tensor};

/// A [`scatter_reduce`](Tensor::scatter_reduce) whose shapes are checked and whose workspace is
/// allocated. Running it allocates nothing.
#[doc = example!(
    "let mut buckets = Tensor::new(device.zeros::<f32>(2)?, &[2])?;",
    "let index = Tensor::new(device.upload(&[1, 0, 1])?, &[3])?;",
    "let src = Tensor::new(device.upload(&[0.5, 2.0, 4.0])?, &[3])?;",
    "let options = Scatter::new(Reduction::Sum).deterministic(true);",
    "let mut plan = ScatterPlan::new(&buckets, 0, &index, &src, options)?;",
    "plan.run(&mut buckets, &index, &src)?;",
    "plan.run(&mut buckets, &index, &src)?;",
    "assert_eq!(buckets.to_vec()?, [4.0, 9.0]);"
)]
#[must_use = "a plan does nothing until it is run"]
pub struct ScatterPlan<T: Summable, B = AnyBackend> {
    device: Device<B>,
    /// The shapes of the target, the index and the source, and the index's strides.
    planned: [Vec<usize>; 4],
    /// It is `None` if the index is empty.
    work: Option<Work<T, B>>,
}

impl<T: Summable, B: Backend> ScatterPlan<T, B> {
    /// Plans for tensors of these shapes, and for an index with these strides. It reads no element.
    #[doc = example!(
        "let buckets = Tensor::new(device.zeros::<u32>(2)?, &[2])?;",
        "let ones = Tensor::new(device.upload(&[1, 1, 1])?, &[3])?;",
        "assert!(ScatterPlan::new(&buckets, 0, &ones, &ones, Reduction::Sum).is_ok());",
        "assert!(ScatterPlan::new(&buckets, 1, &ones, &ones, Reduction::Sum).is_err());"
    )]
    ///
    /// # Errors
    ///
    /// Those of [`Tensor::scatter_reduce`] about shapes, and [`Error::OutOfMemory`].
    pub fn new(
        target: &Tensor<impl Storage<Item = T, Backend = B>>,
        dim: isize,
        index: &Tensor<impl Storage<Item: Integer, Backend = B>>,
        src: &Tensor<impl Storage<Item = T, Backend = B>>,
        options: impl Into<Scatter>,
    ) -> Result<Self> {
        Self::prepare(target, dim, index, src, options.into(), false)
    }

    fn prepare(
        target: &Tensor<impl Storage<Item = T, Backend = B>>,
        dim: isize,
        index: &Tensor<impl Storage<Item: Integer, Backend = B>>,
        src: &Tensor<impl Storage<Item = T, Backend = B>>,
        options: Scatter,
        keeps: bool,
    ) -> Result<Self> {
        let device = target.device().clone();
        target.layout().check_no_overlap()?;
        let geometry = Geometry::new(target.layout(), dim, index.layout(), src.layout())?;
        let work = geometry
            .map(|it| Work::new(&device, it, target.layout(), options, keeps))
            .transpose()?;
        let planned = [target.shape(), index.shape(), src.shape(), index.strides()].map(Vec::from);
        Ok(Self { device, planned, work })
    }

    /// The device memory that the plan holds.
    #[doc = example!(
        "let buckets = Tensor::new(device.zeros::<u32>(2)?, &[2])?;",
        "let ones = Tensor::new(device.upload(&[1, 1, 1])?, &[3])?;",
        "let plan = ScatterPlan::new(&buckets, 0, &ones, &ones, Reduction::Sum)?;",
        "assert!((1..100_000).contains(&plan.workspace_bytes()));"
    )]
    pub fn workspace_bytes(&self) -> usize {
        self.work.as_ref().map_or(0, Work::bytes)
    }

    /// Checks the index, and scatters.
    #[doc = example!(
        "let mut buckets = Tensor::new(device.zeros::<u32>(2)?, &[2])?;",
        "let ones = Tensor::new(device.upload(&[1, 1, 1])?, &[3])?;",
        "let mut plan = ScatterPlan::new(&buckets, 0, &ones, &ones, Reduction::Sum)?;",
        "plan.run(&mut buckets, &ones, &ones)?;",
        "assert_eq!(buckets.to_vec()?, [0, 3]);"
    )]
    ///
    /// # Errors
    ///
    /// Those of [`Tensor::scatter_reduce`], and [`Error::NotAsPlanned`]. The target is then unchanged.
    pub fn run(
        &mut self,
        target: &mut Tensor<impl StorageMut<Item = T, Backend = B>>,
        index: &Tensor<impl Storage<Item: Integer, Backend = B>>,
        src: &Tensor<impl Storage<Item = T, Backend = B>>,
    ) -> Result<()> {
        self.check(target, src)?;
        self.check_index(index)?;
        let (Some(work), src) = (&mut self.work, src.view()) else { return Ok(()) };
        work.scatter(target.view_mut(), &index.view(), &src)
    }

    fn check(
        &self,
        target: &Tensor<impl Storage<Item = T, Backend = B>>,
        src: &Tensor<impl Storage<Item = T, Backend = B>>,
    ) -> Result<()> {
        as_planned("the shape of `target`", &self.planned[0], target.shape())?;
        as_planned("the shape of `src`", &self.planned[2], src.shape())?;
        self.device.check_owns("target", target.span())?;
        self.device.check_owns("src", src.span())?;
        target.layout().check_no_overlap()
    }

    fn check_index(&self, index: &Tensor<impl Storage<Backend = B>>) -> Result<()> {
        as_planned("the shape of `index`", &self.planned[1], index.shape())?;
        as_planned("the strides of `index`", &self.planned[3], index.strides())?;
        self.device.check_owns("index", index.span())
    }
}

fn as_planned(what: &'static str, planned: &[usize], found: &[usize]) -> Result<()> {
    match planned == found {
        true => Ok(()),
        false => Err(Error::NotAsPlanned { what, planned: planned.into(), found: found.into() }),
    }
}

/// A plan that has checked and sorted its index, for a graph whose values change and whose edges
/// do not. A run only combines, is always deterministic, and does not wait for the device.
#[doc = example!(
    "let mut buckets = Tensor::new(device.zeros::<i32>(2)?, &[2])?;",
    "let index = Tensor::new(device.upload(&[1, 0, 1])?, &[3])?;",
    "let src = Tensor::new(device.upload(&[1, 2, 4])?, &[3])?;",
    "let mean = Scatter::new(Reduction::Mean).include_self(false);",
    "let mut plan = SortedScatterPlan::new(&buckets, 0, &index, &src, mean)?;",
    "plan.run(&mut buckets, &Tensor::new(device.upload(&[10, 20, 41])?, &[3])?)?;",
    "assert_eq!(buckets.to_vec()?, [20, 25]);"
)]
#[must_use = "a plan does nothing until it is run"]
pub struct SortedScatterPlan<T: Summable, B = AnyBackend>(ScatterPlan<T, B>);

impl<T: Summable, B: Backend> SortedScatterPlan<T, B> {
    /// Plans for this index, and for a target and a source of these shapes.
    #[doc = example!(
        "let buckets = Tensor::new(device.zeros::<u32>(2)?, &[2])?;",
        "let ones = Tensor::new(device.upload(&[1, 1, 1])?, &[3])?;",
        "assert!(SortedScatterPlan::new(&buckets, 0, &ones, &ones, Reduction::Sum).is_ok());",
        "assert!(SortedScatterPlan::new(&buckets, 1, &ones, &ones, Reduction::Sum).is_err());"
    )]
    ///
    /// # Errors
    ///
    /// Those of [`Tensor::scatter_reduce`].
    pub fn new(
        target: &Tensor<impl Storage<Item = T, Backend = B>>,
        dim: isize,
        index: &Tensor<impl Storage<Item: Integer, Backend = B>>,
        src: &Tensor<impl Storage<Item = T, Backend = B>>,
        options: impl Into<Scatter>,
    ) -> Result<Self> {
        let mut plan = ScatterPlan::prepare(target, dim, index, src, options.into(), true)?;
        plan.check_index(index)?;
        if let Some(work) = &mut plan.work {
            work.sort_index(&index.view(), &src.view(), true)?;
        }
        Ok(Self(plan))
    }

    /// The device memory that the plan holds.
    #[doc = example!(
        "let buckets = Tensor::new(device.zeros::<u32>(2)?, &[2])?;",
        "let ones = Tensor::new(device.upload(&[1, 1, 1])?, &[3])?;",
        "let plan = SortedScatterPlan::new(&buckets, 0, &ones, &ones, Reduction::Sum)?;",
        "assert!((1..100_000).contains(&plan.workspace_bytes()));"
    )]
    pub fn workspace_bytes(&self) -> usize {
        self.0.workspace_bytes()
    }

    /// Scatters by the index that the plan was made with. It allocates nothing.
    #[doc = example!(
        "let mut buckets = Tensor::new(device.zeros::<u32>(2)?, &[2])?;",
        "let ones = Tensor::new(device.upload(&[1, 1, 1])?, &[3])?;",
        "let mut plan = SortedScatterPlan::new(&buckets, 0, &ones, &ones, Reduction::Sum)?;",
        "plan.run(&mut buckets, &ones)?;",
        "assert_eq!(buckets.to_vec()?, [0, 3]);"
    )]
    ///
    /// # Errors
    ///
    /// [`Error::NotAsPlanned`], [`Error::TensorOverlaps`] or [`Error::DeviceMismatch`]. The target
    /// is then unchanged.
    pub fn run(
        &mut self,
        target: &mut Tensor<impl StorageMut<Item = T, Backend = B>>,
        src: &Tensor<impl Storage<Item = T, Backend = B>>,
    ) -> Result<()> {
        self.0.check(target, src)?;
        self.0
            .work
            .as_mut()
            .map_or(Ok(()), |work| work.scatter_sorted(target.view_mut(), &src.view()))
    }
}

impl<T: Summable, B> fmt::Debug for ScatterPlan<T, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "plan to scatter {:?} into {:?} on {:?}",
            self.planned[1], self.planned[0], self.device
        )
    }
}

impl<T: Summable, B> fmt::Debug for SortedScatterPlan<T, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sorted {:?}", self.0)
    }
}
