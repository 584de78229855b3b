from gpuens.cli import main

main()
