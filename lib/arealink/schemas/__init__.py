"""Every dataset of a linkage, by the stage that writes it. docs/architecture.md draws how they flow.

In a pair, `[]` columns hold the left record's value and then the right's. An `area` is a number, and -1 is no area.
A `source` and a `pairing` are numbers too, by their places in the configuration.
"""

from arealink.engines import Kept, Shuffled
from arealink.spec.linkage import MAX_SOURCES

# read

VALUES = Kept("values", "*:*")
RECORD_NUMBER = "#record"
"""The wanted columns as the input has them and, as the last column, each record's number in its file. A row that an
update has corrected or removed is null throughout."""
HISTORY_ROWS = Shuffled("history_rows", "*:*")
"""Rows of `VALUES` as text, on their way to join the others with their id."""

# standardise

_COMPARED = "source:int8 codes:uint64[] others*:uint64[] text_*:string sound_*:uint64 rarity_*:string suffixes:int8[]"
"""What the kernel compares. `method.compare.encode` describes these columns, and `method.standardise.stand_ins` the
`suffixes`."""
_RECORD = f"id:string group_*:string household_key*:uint64 {_COMPARED}"
ENCODED = Kept("encoded", _RECORD)
"""The standardised records, part for part and row for row with `VALUES`."""
IDS = Shuffled("ids", "source:int8 hash:uint64 id:string file:int32 row:int64")
BLOCK_KEYS = Shuffled("block_keys", "passes:int8 key:uint64")
"""Each record's key in each pass. The lowest bits are its source."""
VALUE_COUNTS = Shuffled("value_counts", "kind:int16 code:uint64 count:int64")
"""How often each value occurs. The kinds are the banded fields, the fields compared by words, and neighbourhoods."""

# compare

_PLACED = "hash:uint64 area:int32 origin:int64"
"""`hash` is of the id. `origin` is the record's part of `VALUES`, above ROW_BITS bits that hold its row there."""
_NUMBERED = "number:int64 household:int64"
"""`number` is the record's partition, above ROW_BITS bits that hold its row there. A household has its first
member's."""
PLACED = Shuffled("placed", f"{_RECORD} {_PLACED} locality:int32")
PARTITIONS = Kept("partitions", f"{_RECORD} {_PLACED} {_NUMBERED}")
"""Every record once, with its neighbours. From here on its `codes` include their frequency bands."""
RANDOM_RECORDS = Shuffled("random_records", f"{_COMPARED} area:int32 number:int64")
_COPY = f"{_COMPARED} area:int32 number:int64 as_left:uint32 as_right:uint32 lot:uint32"
COPIES = Shuffled("copies", _COPY)
TASK_RECORDS = Kept("task_records", _COPY)
"""The records of each comparison task. `as_left` and `as_right` are the keys, as bits, by which a record is on that
side there. `lot` is a random number by which every task samples the same records."""
SIMILARITIES = Kept("similarities", "field_*:uint8 pairing:int16", "parquet")
"""The levels that users' Python functions gave each task's pairs, cached so that each function is called once."""
_COUNT = "area:int32 passes:int8 pattern:uint32[] count:int64 key:int64 task:int32 pairing:int16"
TASK_COUNTS = Shuffled("task_counts", _COUNT)
COUNTS = Kept("counts", f"{_COUNT} first:bool")
"""Each task's count of each pattern, in its area's partition. `first` marks the first row of a pairing, area, pass and
pattern, and `key` is how the kernel knows them."""
POOLED_COUNTS = Shuffled("pooled_counts", "passes:int8 pattern:uint32[] count:double pairing:int16")

# estimate

CLOSE_PAIRS = Shuffled(
    "close_pairs", "record:int64 side:int8 row:int64 log_odds:double sure:bool pairs:double pairing:int16"
)
"""The close pairs of sampled records, counted by pattern. `row` is the pattern's in the pooled counts."""
AREA_TABLES = Kept("area_tables", "area:int64 shares:double[] tables:double[] pairing:int16")
"""Each area's parameters, in the partition that has its counts. Zeros fill up the shorter pairings' tables."""

# score

WANTED = Shuffled("wanted", "passes:int8 key:int64 log_odds:double pairing:int16")
"""The patterns whose pairs each comparison task is to pick out."""
_EDGE = (
    "ends:int64[] areas:int32[] log_odds:double passes:int8 pattern:uint32[] answer:int8 pairing:int16 worth:float "
    "shift:float"
)
"""An edge is a pair that may be a match. `ends` are its records' numbers. `method.decide.rules` describes `answer`.
`worth` is how many edges it stands for: 1, unless `method.compare.thinning` has left some out. `shift` is what
`method.decide.batches` adds to its log odds, if an update found it."""
PICKED = Shuffled("picked", _EDGE)
COMPARED_ONLY = Shuffled("compared_only", "number:int64")
"""Records that were in some pair, but in no edge."""
CANDIDATES = Kept("candidates", f"{_EDGE} weight:double")
"""Every edge with an end in the partition: first those within it, and then the others in order of their ends."""
OWN_LOWER = Kept("own_lower", "bound:double")
OWN_UPPER = Kept("own_upper", "bound:double household_status:int8")
FAR_LOWER = Shuffled("far_lower", "ends:int64[] bound:double")
FAR_UPPER = Shuffled(
    "far_upper",
    "ends:int64[] bound:double id:string hash:uint64 household_status:int8 open:bool household:int64 member:int64",
)
"""Bounds on the probability that a record is free for an edge: at this partition's ends, and at the others'."""
_STATUS = "household_status:int8[] open:uint8[] household:int64 member:int64"
STATUSES = Kept("statuses", _STATUS)
"""Row for row with `PARTITIONS`: whether a record's housemates link, and whether it may still gain a link, in each of
its source's pairings. A `member` is a record's number, or that of a housemate who is likely the same person."""
_WEIGHED = f"{_EDGE} bound:double active:bool together:bool household_status:int8[] hash:uint64"
"""An edge is `active` unless its `bound` shows that a rival has won. `together` says that its households link."""
PRUNED_SAMPLE = Kept("pruned_sample", _WEIGHED)
SURVIVORS = Kept("survivors", f"{_WEIGHED} right_id:string")
"""The edges of the partition's left records that are active, or that the results must list."""
_OUTCOME = (
    f"{_STATUS} compared:bool best_alone:double partner_alone:string partner_alone_source:int8 "
    "component:int64 draw:uint64"
)
PIECES = Kept("pieces", _OUTCOME)
"""Row for row with `PARTITIONS`. A piece is a component as far as one partition sees it, and is named by its first
record. `draw` is its least hash, by which whole components are sampled."""
HALF_BRIDGES = Shuffled("half_bridges", "far:int64 piece:int64 size:int64 draw:uint64 bound:double")
_BRIDGE = "pieces:int64[] sizes:int64[] draws:uint64[] bound:double"
BRIDGES = Kept("bridges", _BRIDGE)
"""The active edges between partitions, as edges between pieces."""
POINTERS = Shuffled("pointers", "pieces:int64[]")
ROOTS = Kept("roots", "pieces:int64[]")
"""A piece, and the lowest piece that it is so far known to be joined to."""
COMPONENT_BRIDGES = Shuffled("component_bridges", _BRIDGE)
JOINED = Shuffled("joined", "piece:int64 component:int64 draw:uint64")
_IN_COMPONENT = f"{_RECORD} {_PLACED} number:int64 {_OUTCOME}"
MOVED_RECORDS = Shuffled("moved_records", _IN_COMPONENT)
MOVED_EDGES = Shuffled("moved_edges", SURVIVORS.schema)
COMPONENT_RECORDS = Kept("component_records", _IN_COMPONENT)
COMPONENT_EDGES = Kept("component_edges", f"{SURVIVORS.schema} rows:int64[]")
"""Whole components, part for part. `rows` are an edge's records in that part, with -1 for one that is elsewhere."""
SAMPLED_RECORDS = Shuffled(
    "sampled_records",
    "number:int64 hash:uint64 source:int8 household_status:int8[] area:int32 codes:uint64[] suffixes:int8[]",
)
SAMPLED_EDGES = Shuffled("sampled_edges", _WEIGHED)
"""What the collective model is learned from: a sample of whole components, and of the pruned edges."""

# resolve

PROPOSALS = Shuffled("proposals", f"{COMPONENT_EDGES.schema} task:int32")
"""Pairs that only their households propose. They go to their area's partition for their log odds, and back."""
RESOLVED = Kept(
    "resolved",
    f"{_EDGE} rows:int64[] right_id:string hash:uint64 active:bool together:bool household_status:int8[] proposed:bool "
    "collective_log_odds:double probability:double linkable:bool duplicate:float[]",
)
"""The edges with their final probabilities, part for part with `COMPONENT_RECORDS`. `collective_log_odds` are by the
collective model, before rivals compete. Only an edge within a likeliest cluster is `linkable`. `duplicate` is the
probability that an end repeats another record of a source that should list each person once."""

# index. A `key` is a record's source and id

MEMBERS = Kept("members", "number:int64 group:int32 row:int32 cluster:string")
"""Part for part with `COMPONENT_RECORDS`, and by number: its records that no update has since linked again, each
with its `row` and its person's id; and, with the row -1, the records elsewhere in their groups. See `method.groups`."""
UNNAMED_MEMBERS = Kept("unnamed_members", MEMBERS.schema)
"""The same, where each cluster is still named after its first record."""
EARLIER = Kept("earlier", "side:string id:string cluster:string *:*")
"""Records with the ids that their people had in the revision before."""
KEYED_EARLIER = Shuffled("keyed_earlier", "key:string before:string")
KEYED_MEMBERS = Shuffled("keyed_members", "key:string part:int32 row:int32 cluster:string")
BY_EARLIER_ID = Shuffled("by_earlier_id", f"{KEYED_MEMBERS.schema} before:string")
BY_CLUSTER = Shuffled("by_cluster", f"{BY_EARLIER_ID.schema} inherits:int64")
"""Where a record's cluster inherits its earlier id, `inherits` is how many records bring that id there. Otherwise 0."""
PERSON_IDS = Shuffled("person_ids", "row:int32 cluster:string")

# An update

PROBED = Kept("probed", _EDGE)
"""The batch's edges with each part of the run, and then with itself."""
GATHERED_RECORDS = Shuffled("gathered_records", f"{_IN_COMPONENT} cluster:string")
GATHERED_EDGES = Shuffled("gathered_edges", _EDGE)
"""The groups that the batch touches."""

# The results, which docs/outputs.md describes

NO_AREA, EVERY_PASS = "(none)", "(all)"
"""In the CSV files: the row for records with no area, and the `pass` of a class that serves every pass."""
PAIRS = Kept(
    "pairs",
    "id_left:string id_right:string area:string weight:double pair_probability:double probability:double "
    "decision:string flag:string pass:string level_*:string source_left:string source_right:string rule:string",
    "parquet",
)
RECORDS = Kept(
    "records",
    "side:string id:string area:string status:string partner:string probability:double flag:string cluster:string "
    "partner_source:string",
    "parquet",
)
CHANGES = Kept(
    "changes",
    "revision:int32 change:string side:string id:string cluster_before:string cluster_after:string",
    "parquet",
)
PATTERNS = Kept(
    "patterns", "area:string pass:string level_*:string frequency_*:string count:int64 source_*:string", "parquet"
)

# An export

RESULTS = Kept("results", "*:*")
"""A copy of the run's records and pairs."""
KEYED_ORIGINALS = Shuffled("keyed_originals", "key:string part:int64 row:int64")
KEYED_CLUSTERS = Shuffled("keyed_clusters", "key:string cluster:string")
KEYED_LINKS = Shuffled("keyed_links", "key:string right_key:string probability:double")
ROW_CLUSTERS = Shuffled("row_clusters", "row:int64 cluster:string")
CLUSTER_LINKS = Shuffled("cluster_links", f"{KEYED_LINKS.schema} cluster:string")
CLUSTER_ROWS = tuple(Shuffled(f"cluster_rows_{source}", "cluster:string *:*") for source in range(MAX_SOURCES))
"""Each source's records, on their way to the task for their cluster."""
EXPORTED = Kept("exported", "cluster:string *:*")

# Looking into a run

ORIGINS = Shuffled("origins", "origin:int64 *:*")
"""Records that were asked for by id, on their way to their part of `VALUES`."""
KEYED_ROWS = Shuffled("keyed_rows", "passes:int8 key:uint64 source:int8 part:int32 row:int32")
REACHED_ROWS = Shuffled("reached_rows", "source:int8 row:int32")
"""The records that have a key, and those among them that share it with a record that they would be compared with."""
