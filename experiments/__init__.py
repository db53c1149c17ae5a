"""The experiment suites. Each writes one tidy CSV file and draws nothing."""
