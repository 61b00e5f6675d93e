//! `loc(…)`: scopes and Python stacks.
//!
//! JAX writes `"scope"(callsite("inner"("file":1:2) at "outer"("file":3:4)))`, each part usually through an alias.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::dictionary::skip_piece;
use crate::error::Result;
use crate::escape::{Escapes, unescape};
use crate::intern::Interner;
use crate::scanner::Scanner;
use crate::{Frame, FrameId, Origin, Span, limits};

/// Inlining joins scopes, and aliases could double their length on every line.
const JOINED_SCOPE_BYTES: usize = 4096;

#[derive(Clone, Default)]
struct Place {
    name: Option<Arc<str>>,
    frame: Option<Frame>,
    /// Whether the frame is a bare file position. A name on one is a function's, unless it is the outermost name.
    is_position: bool,
}

impl Place {
    /// The place as a part of another.
    fn into_inner(mut self) -> Self {
        if let (true, Some(frame)) = (self.is_position, &mut self.frame)
            && let Some(function) = self.name.take()
        {
            frame.function = function;
            self.is_position = false;
        }
        self
    }
}

/// An alias that is missing costs only the source line, so it is not an error.
#[derive(Default)]
pub(super) struct Locations<'a> {
    pub interner: Interner,
    aliases: FxHashMap<&'a str, Place>,
}

impl<'a> Locations<'a> {
    /// Reads the `loc(…)` of `#name = loc(…)`.
    pub fn define(&mut self, name: &'a str, scanner: &mut Scanner<'a>) -> Result<()> {
        let place = self.whole(scanner)?;
        self.aliases.insert(name, place);
        Ok(())
    }

    pub fn origin(&mut self, span: Span, location: Option<Scanner<'a>>) -> Result<Origin> {
        let place = location.map(|mut scanner| self.whole(&mut scanner)).transpose()?.unwrap_or_default();
        Ok(Origin { span, scope: place.name, frame: place.frame.map(|frame| self.interner.frame(frame)) })
    }

    fn whole(&mut self, scanner: &mut Scanner<'a>) -> Result<Place> {
        scanner.expect("loc")?;
        scanner.expect("(")?;
        let place = self.place(scanner, 0)?;
        scanner.expect(")").map(|()| place)
    }

    fn place(&mut self, scanner: &mut Scanner<'a>, depth: usize) -> Result<Place> {
        scanner.check_nesting(depth)?;
        if scanner.eat("#") {
            return Ok(self.aliases.get(scanner.word()).cloned().unwrap_or_default());
        }
        if scanner.sees("\"") {
            return self.named(scanner, depth);
        }
        if scanner.eat_word("fused") {
            if scanner.sees("<") {
                skip_piece(scanner)?;
            }
            let parts = scanner.list("[", "]", |scanner| self.place(scanner, depth + 1))?;
            let name = parts.iter().find_map(|part| part.name.clone().filter(|name| !name.ends_with(':')));
            return Ok(Place { name, frame: parts.into_iter().find_map(|part| part.frame), is_position: false });
        }
        if scanner.eat_word("unknown") {
            return Ok(Place::default());
        }
        // A stack is as deep as Python's, so its tail is a loop.
        let mut callees = Vec::new();
        while scanner.eat_word("callsite") {
            scanner.expect("(")?;
            callees.push(self.place(scanner, depth + 1)?.into_inner());
            scanner.expect("at")?;
        }
        if callees.is_empty() {
            return Err(scanner.expected("a location"));
        }
        let mut caller = self.place(scanner, depth + 1)?.into_inner();
        for callee in callees.into_iter().rev() {
            scanner.expect(")")?;
            caller = self.called(callee, caller);
        }
        Ok(caller)
    }

    /// `"file":1:2 to :9`, `"name"` or `"name"(…)`.
    fn named(&mut self, scanner: &mut Scanner<'a>, depth: usize) -> Result<Place> {
        let name = self.interner.string(&unescape(scanner.quoted()?, Escapes::Mlir));
        if scanner.eat(":") {
            let line = scanner.integer()?;
            let column = if scanner.eat(":") { scanner.integer()? } else { 0 };
            if scanner.eat_word("to") {
                scanner.take_while(|byte| byte.is_ascii_digit() || byte == b':' || byte == b' ');
            }
            let frame = Frame { file: name, function: self.interner.string(""), line, column, parent: None };
            return Ok(Place { name: None, frame: Some(frame), is_position: true });
        }
        if !scanner.eat("(") {
            return Ok(Place { name: Some(name).filter(|name| !name.is_empty()), ..Place::default() });
        }
        let inner = self.place(scanner, depth + 1)?;
        scanner.expect(")")?;
        // A name that ends in a colon is the operation's type.
        Ok(if name.ends_with(':') || name.is_empty() {
            inner
        } else {
            Place { name: Some(name), ..inner.into_inner() }
        })
    }

    fn called(&mut self, callee: Place, caller: Place) -> Place {
        let name = match (caller.name, callee.name) {
            (Some(outer), Some(inner)) if outer.len() + inner.len() < JOINED_SCOPE_BYTES => {
                Some(self.interner.string(&format!("{outer}/{inner}")))
            }
            (outer, inner) => inner.or(outer),
        };
        let above = |frame: &Frame| frame.parent.map(|id: FrameId| self.interner.frames[id].clone());
        let inner: Vec<Frame> = std::iter::successors(callee.frame, above).take(limits::NESTING).collect();
        let frame = inner.into_iter().rfold(caller.frame, |parent, frame| {
            Some(Frame { parent: parent.map(|parent| self.interner.frame(parent)), ..frame })
        });
        Place { name, frame, is_position: false }
    }
}
