//! `Result`.

use crate::device_fn;

#[device_fn(std)]
#[derive(PartialEq, PartialOrd, Ord)]
enum Result<T, E> {
    Ok(T),
    Err(E),
}

#[device_fn(std)]
impl<T, E> Result<T, E> {
    fn map_or_else<U>(self, default: impl FnOnce(E) -> U, f: impl FnOnce(T) -> U) -> U {
        match self {
            Ok(value) => f(value),
            Err(error) => default(error),
        }
    }

    fn map_or<U>(self, default: U, f: impl FnOnce(T) -> U) -> U {
        self.map_or_else(|_| default, f)
    }

    fn map<U>(self, f: impl FnOnce(T) -> U) -> Result<U, E> {
        Ok(f(self?))
    }

    fn map_err<F>(self, f: impl FnOnce(E) -> F) -> Result<T, F> {
        self.or_else(|error| Err(f(error)))
    }

    fn ok(self) -> Option<T> {
        self.map_or(None, Some)
    }

    fn err(self) -> Option<E> {
        self.map_or_else(Some, |_| None)
    }

    fn is_ok_and(self, test: impl FnOnce(T) -> bool) -> bool {
        self.map_or(false, test)
    }

    fn is_err_and(self, test: impl FnOnce(E) -> bool) -> bool {
        self.map_or_else(test, |_| false)
    }

    fn as_ref(&self) -> Result<&T, &E> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => Err(error),
        }
    }

    fn as_mut(&mut self) -> Result<&mut T, &mut E> {
        self.as_ref()
    }

    fn copied(self) -> Self {
        Ok(*self?)
    }

    fn unwrap(self) -> T {
        self.expect("called `unwrap` on an `Err`")
    }

    fn unwrap_err(self) -> E {
        self.err().expect("called `unwrap_err` on an `Ok`")
    }

    fn unwrap_or_else(self, default: impl FnOnce(E) -> T) -> T {
        self.map_or_else(default, |value| value)
    }

    fn unwrap_or_default(self) -> T
    where
        T: Default,
    {
        self.ok().unwrap_or_default()
    }

    fn and<U>(self, other: Result<U, E>) -> Result<U, E> {
        self.and_then(|_| other)
    }

    fn and_then<U>(self, f: impl FnOnce(T) -> Result<U, E>) -> Result<U, E> {
        f(self?)
    }

    fn or<F>(self, other: Result<T, F>) -> Result<T, F> {
        self.or_else(|_| other)
    }

    fn or_else<F>(self, f: impl FnOnce(E) -> Result<T, F>) -> Result<T, F> {
        self.map_or_else(f, Ok)
    }
}
