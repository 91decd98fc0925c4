"""Ways to watch an engine that cannot change what it returns or raises."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any, Optional

from .settings import log

# An engine that we do not understand fails every time, and must not pay for that for ever.
MAX_FAILURES = 10

Observers = tuple[Optional[Callable[..., None]], Optional[Callable[[Any], None]]]


@contextlib.contextmanager
def harmless(action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("The servingtrace recorder could not %s, and the engine goes on without: %r", action, error)


def after_import(name: str, patch: Callable[[ModuleType], None]) -> None:
    """Never imports the module itself: other plugins' patches depend on the order of imports."""

    def apply(module: ModuleType) -> None:
        with harmless(f"hook into {name}"):
            patch(module)

    if name in sys.modules:
        apply(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Finder(name, apply))


class _Finder:
    def __init__(self, name: str, apply: Callable[[ModuleType], None]) -> None:
        self._name, self._apply, self._searching = name, apply, False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != self._name or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        # Other loaders can be shared between modules.
        if spec is not None and isinstance(spec.loader, SourceFileLoader):
            loader: Any = spec.loader
            execute = loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                self._apply(module)

            loader.exec_module = exec_module
        return spec


def after_init(cls: Any, attach: Callable[[Any], object]) -> None:
    """Hooks go on the instance, where they also see a subclass's overrides, and each call once."""
    original = cls.__init__

    @functools.wraps(original)
    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        with harmless(f"hook into {type(self).__name__}"):
            attach(self)

    cls.__init__ = init


class Watcher:
    """Calls observers around an object's methods, and keeps their failures to itself."""

    def __init__(self, target: Any, on_failure: Callable[[], None] = lambda: None) -> None:
        self._target, self._on_failure, self._failures = target, on_failure, 0

    def watch(self, **methods: Observers) -> None:
        """For each method, one observer of its arguments and one of its result. Hooks all of them or none."""
        self.watch_on(self._target, **methods)

    def watch_if_present(self, **methods: Observers) -> None:
        """For the methods that only some versions have."""
        self.watch(**{name: pair for name, pair in methods.items() if hasattr(self._target, name)})

    def watch_on(self, part: Any, **methods: Observers) -> None:
        """Watches an object or a class that works for the target."""
        wrappers = {name: self._wrap(getattr(part, name), *pair) for name, pair in methods.items()}
        for name, wrapper in wrappers.items():
            setattr(part, name, wrapper)

    def guard(self, observer: Callable[..., None]) -> Callable[..., None]:
        """Returns an observer that the caller runs itself, and that never raises."""

        def guarded(*args: Any) -> None:
            if self._failures < MAX_FAILURES:
                try:
                    observer(*args)
                except Exception as error:
                    self._fail(error)

        return guarded

    def _wrap(
        self, original: Callable[..., Any], before: Callable[..., None] | None, after: Callable[[Any], None] | None
    ) -> Callable[..., Any]:
        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            observing = self._failures < MAX_FAILURES
            if observing and before is not None:
                try:
                    before(*args, **kwargs)
                except Exception as error:
                    observing = False
                    self._fail(error)
            result = original(*args, **kwargs)
            if observing and after is not None:
                try:
                    after(result)
                except Exception as error:
                    self._fail(error)
            return result

        return wrapper

    def _fail(self, error: Exception) -> None:
        self._failures += 1
        self._on_failure()
        if self._failures in (1, MAX_FAILURES):
            result = "lost a line" if self._failures == 1 else "has stopped"
            name = getattr(self._target, "__name__", type(self._target).__name__)
            log.warning("The servingtrace recorder %s: it does not understand this %s: %r", result, name, error)
