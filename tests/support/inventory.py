from throttlewatch.audit.files import read_sources
from throttlewatch.errors import UserError
from throttlewatch.manifests.source import BuildOptions
from throttlewatch.rollout.inventory import inventory_of


def read_manifests(paths, namespace):
    """Everything as one environment, which must be readable throughout."""
    read = read_sources(paths, BuildOptions(namespace))
    if faulty := [each for each in read.skipped if each.unreadable]:
        raise UserError(faulty[0].reason)
    written = [*read.plain, *(each for _, own in read.builds for each in own)]
    return inventory_of([each.object for each in written])
