//! `Option`, and what makes one of a `bool`.

use crate::device_fn;

#[device_fn(std)]
#[derive(PartialEq, PartialOrd, Ord)]
enum Option<T> {
    None,
    Some(T),
}

#[device_fn(std)]
impl bool {
    fn then<T>(self, f: impl FnOnce() -> T) -> Option<T> {
        if self { Some(f()) } else { None }
    }
}

#[device_fn(std)]
impl<T> Option<T> {
    fn map_or_else<U>(self, default: impl FnOnce() -> U, f: impl FnOnce(T) -> U) -> U {
        match self {
            Some(value) => f(value),
            None => default(),
        }
    }

    fn map_or<U>(self, default: U, f: impl FnOnce(T) -> U) -> U {
        self.map_or_else(|| default, f)
    }

    fn map<U>(self, f: impl FnOnce(T) -> U) -> Option<U> {
        Some(f(self?))
    }

    fn inspect(self, f: impl FnOnce(&T)) -> Self {
        self.as_ref().map_or((), f);
        self
    }

    fn is_some_and(self, test: impl FnOnce(T) -> bool) -> bool {
        self.map_or(false, test)
    }

    fn is_none_or(self, test: impl FnOnce(T) -> bool) -> bool {
        self.map_or(true, test)
    }

    fn as_ref(&self) -> Option<&T> {
        if let Some(value) = self { Some(value) } else { None }
    }

    fn as_mut(&mut self) -> Option<&mut T> {
        self.as_ref()
    }

    fn iter(&self) -> impl Iterator<Item = &T> {
        self.into_iter()
    }

    fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.into_iter()
    }

    fn copied(self) -> Self {
        Some(*self?)
    }

    fn cloned(self) -> Self {
        self.copied()
    }

    fn unwrap(self) -> T {
        self.expect("called `unwrap` on a `None`")
    }

    fn unwrap_or_else(self, default: impl FnOnce() -> T) -> T {
        self.map_or_else(default, |value| value)
    }

    fn unwrap_or_default(self) -> T
    where
        T: Default,
    {
        self.unwrap_or_else(|| T::default())
    }

    fn ok_or<E>(self, error: E) -> Result<T, E> {
        self.ok_or_else(|| error)
    }

    fn ok_or_else<E>(self, error: impl FnOnce() -> E) -> Result<T, E> {
        self.map_or_else(|| Err(error()), Ok)
    }

    fn and<U>(self, other: Option<U>) -> Option<U> {
        self.and_then(|_| other)
    }

    fn and_then<U>(self, f: impl FnOnce(T) -> Option<U>) -> Option<U> {
        f(self?)
    }

    fn filter(self, keep: impl FnOnce(&T) -> bool) -> Self {
        self.and_then(|value| keep(&value).then_some(value))
    }

    fn or(self, other: Self) -> Self {
        self.or_else(|| other)
    }

    fn or_else(self, other: impl FnOnce() -> Self) -> Self {
        self.map_or_else(other, Some)
    }

    fn xor(self, other: Self) -> Self {
        if self.is_some() == other.is_some() { None } else { self.or(other) }
    }

    fn zip<U>(self, other: Option<U>) -> Option<(T, U)> {
        Some((self?, other?))
    }

    fn take(&mut self) -> Self {
        std::mem::replace(self, None)
    }

    fn take_if(&mut self, test: impl FnOnce(&mut T) -> bool) -> Self {
        if self.as_mut().is_some_and(test) { self.take() } else { None }
    }

    fn replace(&mut self, value: T) -> Self {
        std::mem::replace(self, Some(value))
    }

    fn insert(&mut self, value: T) -> &mut T {
        *self = Some(value);
        self.as_mut().unwrap()
    }

    fn get_or_insert(&mut self, value: T) -> &mut T {
        self.get_or_insert_with(|| value)
    }

    fn get_or_insert_with(&mut self, value: impl FnOnce() -> T) -> &mut T {
        if self.is_none() {
            *self = Some(value());
        }
        self.as_mut().unwrap()
    }
}

#[device_fn(std)]
impl<T> Option<Option<T>> {
    fn flatten(self) -> Option<T> {
        self?
    }
}

#[device_fn(std)]
impl<T, E> Option<Result<T, E>> {
    fn transpose(self) -> Result<Option<T>, E> {
        self.map_or(Ok(None), |result| result.map(Some))
    }
}
