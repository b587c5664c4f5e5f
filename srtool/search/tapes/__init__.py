"""A search's formulas as tapes, which kernels edit, price and sift without the GIL.

    sum    = terms, then ADD
    term   = a product of factors, whose last node holds the coefficient; ONE is the sum's bias
    factor = a feature's COLUMN | a sum in brackets | CALL of a sum | POWER of a sum and a ONE

No constant is redundant: `exp` has no bias, and a function whose argument's scale would only
rescale or shift its value has one frozen term. `exp` of log features is a product of powers.
"""
