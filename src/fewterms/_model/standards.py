"""The standards of evidence: the hand-set numbers that decide which formula, if any, is found.

The grammar, the reference model and the selector keep their own priors beside them.
Evidence is in nats. `benchmarks.claims` measures the false finds that these numbers allow.
"""

import math

# The field's own scales. A prior's prices are set on them too.
SIGNIFICANT = 0.05  # for a formula that was not chosen by looking at the rows
TIED = 2.0  # odds of about 7 to 1, within which the data cannot tell two models apart
STRONG = 3.0  # odds of 20 to 1, on Kass and Raftery's scale
DECISIVE = math.log(100.0)  # on Jeffreys's

# The bred formulas together have a prior of at most 1, and so has the reference model. A finding
# then needs odds of 3 to 1: the least that Kass and Raftery think worth a mention.
PRIOR_OF_NOTHING = 2.0 * 3.0
# A row of classes, counts or times says too little to fit well by chance. With these odds, about
# one shuffled outcome in twenty gets a formula.
PRIOR_OF_NOTHING_WITHOUT_SCALE = 0.5
# The part of the usual 5% that those odds leave unspent, which goes to a test of the best line.
LINE_ALARMS = 0.035
# Among more columns, that test would need a level at which it cannot be trusted.
FEW_COLUMNS = 12

# The strictest level of a test with robust errors, which say little about smaller chances.
LEAST_LEVEL = 0.005
# The level for a curve in drifting noise, since some one of the many that are tried follows it.
LEVEL_IN_DRIFT = 0.002
# Robust errors that make an effect plain to see. Among groups, that is one chance in a thousand. A
# curve that follows a drift takes most of it out of the residuals, and so needs far more.
PLAIN_IN = {"groups": 3.3, "serial": 15.0}
# A p-value that no search's luck explains: a default search tries fewer formulas than its inverse.
BEYOND_CHANCE = 1e-5

# No candidate is exactly right, and each stands for many like it that were not listed. Weights
# that are flatter than the evidence then predict better.
TEMPERATURE = 3.0
# Transforms of the target differ most in the noise, which says little about which predicts better.
TRANSFORM_TEMPERATURE = 10.0
# The grammar spreads its prior thinly over formulas of which many are one law, so a law may fall
# this far short of the reference's evidence, times R squared to a power, since laws are precise.
LAWS_ALLOWANCE, LAWS_PRECISION = 14.0, 6
# What a node must save, in nats on as many new rows as there are: a shrunken term then gets in at
# about one standard error. A faint signal is worth only a few nats, so there a node costs a share.
NATS_A_NODE, SHARE_A_NODE = 0.1, 0.005
# Where a column may plausibly go, a line moves a formula by twice the target's range at most. One
# that moves by this many ranges grows faster than the rows can show.
RUNAWAY = 10.0
# A formula that reads one column this often has terms that cancel, and no reader can follow it.
UNREADABLE = 3
