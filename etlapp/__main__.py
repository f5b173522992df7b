from etlapp.cli import main

main()
