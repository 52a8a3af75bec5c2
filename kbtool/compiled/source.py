"""A wiki as it is written, together with the compiled pages that it inherits."""

from functools import cached_property

from kbtool.compiled.cache import load_catalog
from kbtool.compiled.catalog import Entry
from kbtool.compiled.reader import WikiReader
from kbtool.pages.folder import bundled_wiki, checkout_of
from kbtool.pages.foreign import source_ids


class Source(WikiReader):
    """A wiki's own files and all that they may refer to, for lint, the site and the authoring commands."""

    @cached_property
    def bundled(self) -> dict[str, Entry]:
        """The entries of the wiki that this one extends, by id, also those that it hides."""
        return load_catalog(bundled_wiki()).by_id if self.extends else {}

    @cached_property
    def ids(self) -> set[str]:
        """All that a page may refer to. A checkout's wiki/ cites the sources/ beside it."""
        ids = {id for page in self.pages for id in (page.id, *(part[0] for part in page.pitfalls))}
        beside = source_ids(self.root.parent) if checkout_of(self.root) == self.root.parent else set()
        return ids | beside | self.bundled.keys()
