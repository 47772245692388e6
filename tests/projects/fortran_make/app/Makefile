app: main.o fill.o add_one.o
	$(FC) $(FFLAGS) -o $@ $^ -L../physics -lphysics -lnvToolsExt

main.o: main.F90
	$(FC) $(FFLAGS) -DSTIFFNESS=3 -c $< -o $@

add_one.o: add_one.cu
	nvcc -arch=sm_90 -c $<
