//! What follows OVER.

use mrjoin_core::error::Result;

use super::Parser;
use crate::ast::{Frame, FrameBound, Window};

impl Parser<'_> {
    pub(super) fn window(&mut self) -> Result<Window> {
        if !self.accept("(") {
            return Ok(Window { base: Some(self.name()?), ..Window::default() });
        }
        let mut window = Window::default();
        if self.sees_alias() && !self.sees_at(1, "by") && !self.sees("rows") && !self.sees("range") {
            window.base = Some(self.name()?);
        }
        if self.accept_any(&["partition by", "distribute by", "cluster by"]).is_some() {
            window.partition_by = self.keys(Self::expression)?;
        }
        if self.accept_any(&["order by", "sort by"]).is_some() {
            window.order_by = self.list(Self::sort_key)?;
        }
        if let Some(unit) = self.accept_any(&["rows", "range"]) {
            window.frame = Some(self.frame(unit == "range")?);
        }
        self.refuse(&["exclude", "groups"])?;
        self.expect(")")?;
        Ok(window)
    }

    fn frame(&mut self, is_range: bool) -> Result<Frame> {
        if !self.accept("between") {
            return Ok(Frame { is_range, start: self.frame_bound()?, end: FrameBound::CurrentRow });
        }
        let start = self.frame_bound()?;
        self.expect("and")?;
        Ok(Frame { is_range, start, end: self.frame_bound()? })
    }

    fn frame_bound(&mut self) -> Result<FrameBound> {
        if self.accept("current row") {
            return Ok(FrameBound::CurrentRow);
        }
        let offset = if self.accept("unbounded") { None } else { Some(Box::new(self.expression()?)) };
        match self.accept_any(&["preceding", "following"]) {
            Some("preceding") => Ok(FrameBound::Preceding(offset)),
            Some(_) => Ok(FrameBound::Following(offset)),
            None => Err(self.expected("PRECEDING or FOLLOWING")),
        }
    }
}
