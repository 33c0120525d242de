"""Small Hermitian matrices at many frequencies, and the JAX set-up that they run on."""
