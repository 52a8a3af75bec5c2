"""Finds NVIDIA's tools and headers, calls nvcc, and reads ptxas logs and C++ text."""
