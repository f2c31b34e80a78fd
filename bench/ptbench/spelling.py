"""Names as people type them."""

import re
from collections.abc import Collection


def respell(name: str, known: Collection[str]) -> str:
    """The known name that is meant, such as cifar10 for CIFAR-10. If none is, or several are, the name as it came."""
    if name in known:
        return name
    bare = _bare(name)
    meant = {each for each in known if _bare(each) == bare}
    return meant.pop() if len(meant) == 1 else name


def _bare(name: str) -> str:
    """Without case and separators, except between digits: 1-6 is not 16."""
    numbers_apart = re.sub(r"(?<=\d)[-_ ](?=\d)", "/", name.casefold())
    return re.sub(r"(?<=[^\W_])[-_ ](?=[^\W_])", "", numbers_apart)
