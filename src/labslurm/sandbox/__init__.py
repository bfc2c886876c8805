"""Throwaway local hosts. Only the command line knows this package."""
